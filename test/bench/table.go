package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// table keeps samples in the order in which they were first taken.
type table struct{ measures []*measure }

// measure is one quantity. Ratios are to its baseline's median.
type measure struct {
	name, unit, baseline string
	peers                []string
	samples              map[string][]float64
}

func (t *table) measure(name, unit, baseline string) *measure {
	m := &measure{name: name, unit: unit, baseline: baseline, samples: map[string][]float64{}}
	t.measures = append(t.measures, m)
	return m
}

func (m *measure) add(peer string, sample float64) {
	if m.samples[peer] == nil {
		m.peers = append(m.peers, peer)
	}
	m.samples[peer] = append(m.samples[peer], sample)
}

func (t *table) print(w io.Writer) {
	var lines strings.Builder
	lines.WriteString("MEASURE\tPEER\tMEDIAN\tRANGE\tRATIO\n")
	for _, m := range t.measures {
		name := m.name
		for _, peer := range m.peers {
			samples, ratio := m.samples[peer], ""
			if baseline := m.samples[m.baseline]; baseline != nil {
				ratio = fmt.Sprintf("%.2f", median(samples)/median(baseline))
			}
			fmt.Fprintf(&lines, "%s\t%s\t%s %s\t%s to %s\t%s\n", name, peer,
				figure(median(samples)), m.unit, figure(slices.Min(samples)), figure(slices.Max(samples)), ratio)
			name = ""
		}
	}
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(columns, lines.String())
	_ = columns.Flush()
}

func figure(value float64) string {
	switch {
	case value >= 100:
		return strconv.FormatFloat(value, 'f', 0, 64)
	case value >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
