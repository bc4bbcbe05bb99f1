package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets garbage grow as large as the live heap. Ours is large only when it is
// full of caches or held bodies, and forwarding makes next to no garbage, so
// collecting sooner then saves much memory for little CPU.
const (
	garbageAllowance = 16 << 20
	leastGCPercent   = 30
	defaultGCPercent = 100
)

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*garbageAllowance/max(liveBytes, 1), leastGCPercent), defaultGCPercent))
}

// limitGarbage sets the pace of collection after each one, unless GOGC has.
func limitGarbage() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var afterCollection func(percent int)
	afterCollection = func(percent int) {
		metrics.Read(live)
		if next := gcPercent(live[0].Value.Uint64()); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		// A pointer keeps it out of the batches in which tiny objects are freed.
		runtime.AddCleanup(new(*byte), afterCollection, percent)
	}
	afterCollection(defaultGCPercent)
}
