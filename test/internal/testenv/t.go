// Package testenv is what every black-box suite needs from its surroundings:
// the repository, the external tools, and a way to wait on a condition.
package testenv

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// T is the part of *testing.T that the fixtures use, so that programs such as
// the playground can use them too.
type T interface {
	Helper()
	Name() string
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Skipf(format string, args ...any)
	FailNow()
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Program is a T for code that runs outside a test. A fatal failure cleans up
// and exits.
type Program struct {
	name     string
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

// NewProgram returns a Program. Call its Close before exiting.
func NewProgram(name string) *Program { return &Program{name: name} }

func (p *Program) Helper()      {}
func (p *Program) Name() string { return p.name }
func (p *Program) Failed() bool { return p.failed.Load() }

func (p *Program) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (p *Program) Errorf(format string, args ...any) {
	p.failed.Store(true)
	p.Logf(format, args...)
}

// Skipf is fatal: a program has nothing else to go on to.
func (p *Program) Skipf(format string, args ...any) {
	p.Errorf(format, args...)
	p.FailNow()
}

func (p *Program) FailNow() {
	p.failed.Store(true)
	p.Close()
	os.Exit(1)
}

func (p *Program) Cleanup(cleanup func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, cleanup)
}

func (p *Program) TempDir() string {
	dir, err := os.MkdirTemp("", "activator-test-")
	if err != nil {
		p.Errorf("%v", err)
		p.FailNow()
	}
	p.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Close runs the cleanups, last first.
func (p *Program) Close() {
	for cleanup := p.pop(); cleanup != nil; cleanup = p.pop() {
		cleanup()
	}
}

func (p *Program) pop() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.cleanups) - 1
	if last < 0 {
		return nil
	}
	cleanup := p.cleanups[last]
	p.cleanups = slices.Delete(p.cleanups, last, last+1)
	return cleanup
}
