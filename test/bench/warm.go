package main

import (
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
	vegeta "github.com/tsenart/vegeta/v12/lib"
	"github.com/tsenart/vegeta/v12/lib/plot"

	"github.com/http-activator/activator/test/internal/process"
	"github.com/http-activator/activator/test/internal/testenv"
)

const (
	fixedRate = 2000
	loadTime  = 3 * time.Second
)

func (b *bench) warm(t testenv.T) {
	cpu := b.table.measure("CPU per warm request", "µs", haproxyName)
	typical := b.table.measure("Latency at 2,000 a second, median", "µs", haproxyName)
	tail := b.table.measure("Latency at 2,000 a second, 99th percentile", "µs", haproxyName)
	latencies, plotted := plot.New(plot.Title("Warm requests at 2,000 a second"), plot.Label(plot.ErrorLabeler)), map[string]bool{}
	startNginxBackend(t, backendAddress)
	interleave(b.rounds, peers, func(t testenv.T, p peer) {
		proxy := p.start(t)
		cpu.add(p.name, cpuPerRequest(t, proxy.PID(), proxyAddress, benchHost))
		metrics := attack(t, p.name, func(result *vegeta.Result) {
			if !plotted[p.name] {
				require.NoError(t, latencies.Add(result))
			}
		})
		plotted[p.name] = true
		typical.add(p.name, microseconds(metrics.Latencies.P50))
		tail.add(p.name, microseconds(metrics.Latencies.P99))
	})
	savePlot(t, latencies)
}

// cpuPerRequest saturates a proxy on 64 connections, after a second to warm it.
func cpuPerRequest(t testenv.T, pid int, address, host string) float64 {
	saturate := func(d time.Duration) (requests float64) {
		report := process.Output(t, onCore(loadCore, testenv.Tool(t, "wrk"),
			"--threads", "1", "--connections", "64", "--duration", d.String(), "--header", "Host: "+host, "http://"+address+"/"))
		require.NotContains(t, report, "Non-2xx")
		require.NotContains(t, report, "Socket errors")
		return number(t, report, `(\d+) requests in`)
	}
	saturate(time.Second)
	before := cpuTime(t, pid)
	requests := saturate(loadTime)
	return microseconds(cpuTime(t, pid)-before) / requests
}

func attack(t testenv.T, name string, each func(*vegeta.Result)) *vegeta.Metrics {
	target := vegeta.Target{Method: http.MethodGet, URL: "http://" + proxyAddress + "/", Header: http.Header{"Host": {benchHost}}}
	attacker := vegeta.NewAttacker(vegeta.Proxy(nil), vegeta.MaxConnections(64))
	metrics := new(vegeta.Metrics)
	for result := range attacker.Attack(vegeta.NewStaticTargeter(target), vegeta.Rate{Freq: fixedRate, Per: time.Second}, loadTime, name) {
		metrics.Add(result)
		each(result)
	}
	metrics.Close()
	require.Equal(t, 1.0, metrics.Success, "%s: %v", name, metrics.Errors)
	return metrics
}

func savePlot(t testenv.T, latencies *plot.Plot) {
	path := testenv.Path("out", "bench", "latency.html")
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	require.NoError(t, err)
	latencies.Close()
	_, err = latencies.WriteTo(file)
	require.NoError(t, err)
	require.NoError(t, file.Close())
	t.Logf("the first round's latencies are plotted in %s", path)
}
