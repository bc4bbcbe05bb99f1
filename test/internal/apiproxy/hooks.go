package apiproxy

import "slices"

// A hook lets a test act at an exact point in a client's calls.
type hook struct {
	match Match
	run   func()
}

type hooks []hook

// BeforeNext calls run once, before the next call that matches goes on.
func (p *Proxy) BeforeNext(match Match, run func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.before = append(p.before, hook{match, run})
}

// AfterNext calls run once, when the next call that matches has succeeded and
// before its client hears of it.
func (p *Proxy) AfterNext(match Match, run func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.after = append(p.after, hook{match, run})
}

func (p *Proxy) runDue(waiting *hooks, call *Call) {
	p.mu.Lock()
	run := func() {}
	if at := slices.IndexFunc(*waiting, func(h hook) bool { return h.match(*call) }); at >= 0 {
		run = (*waiting)[at].run
		*waiting = slices.Delete(*waiting, at, at+1)
	}
	p.mu.Unlock()
	run()
}
