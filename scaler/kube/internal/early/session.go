// Package early runs pods' own readiness probes while requests wait for them,
// far more often than the kubelet does.
package early

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	// wantedFor outlasts the pause between two calls of Extend.
	wantedFor = 5 * time.Second
	// recheckEvery paces the probes of a pod that has been released.
	recheckEvery = time.Second
	// handover is the time that a ready pod is given to reach its slice.
	handover = 3 * time.Second
)

// Session watches and probes one Service's pods. It ends by itself once nothing
// waits, and the kubelet has caught up with the pods that it released.
type Session struct {
	pods     typedcorev1.PodInterface
	selector string
	log      zerolog.Logger
	changed  func()
	warn     sync.Once
	probing  sync.WaitGroup

	mu          sync.Mutex
	wantedUntil time.Time
	ended       bool
	candidates  map[string]*candidate
}

type candidate struct {
	pod      *corev1.Pod
	instance string
	stop     context.CancelFunc
	released bool
	// readyAt is when the kubelet agreed.
	readyAt time.Time
}

// NewSession returns a session that calls changed whenever Released has.
func NewSession(pods typedcorev1.PodInterface, selector map[string]string, log zerolog.Logger, changed func()) *Session {
	return &Session{
		pods: pods, selector: labels.Set(selector).String(), log: log, changed: changed,
		wantedUntil: time.Now().Add(wantedFor), candidates: map[string]*candidate{},
	}
}

// Extend says that requests still wait. It returns false if the session is over.
func (s *Session) Extend() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wantedUntil = time.Now().Add(wantedFor)
	return !s.ended
}

// Released returns the pods that pass their probes.
func (s *Session) Released() (pods []*corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.candidates {
		if c.released {
			pods = append(pods, c.pod)
		}
	}
	return pods
}

// Run returns when the session is over.
func (s *Session) Run(ctx context.Context) {
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: s.listWatch(), ObjectType: &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { s.see(ctx, pod.(*corev1.Pod)) },
			UpdateFunc: func(_, pod any) { s.see(ctx, pod.(*corev1.Pod)) },
			DeleteFunc: s.seeGone,
		},
	})
	s.probing.Go(func() { informer.RunWithContext(ctx) })
	for sleep(ctx, recheckEvery) && s.goesOn() {
	}
	stop()
	s.probing.Wait()
}

// unstreamed keeps the informer to a plain list: a few pods need no more, and
// its retries of a streamed one cannot be cancelled.
type unstreamed struct{}

func (unstreamed) IsWatchListSemanticsUnSupported() bool { return true }

func (s *Session) listWatch() cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = s.selector
			list, err := s.pods.List(ctx, options)
			return list, s.noted(err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = s.selector
			changes, err := s.pods.Watch(ctx, options)
			return changes, s.noted(err)
		},
	}, unstreamed{})
}

func (s *Session) noted(err error) error {
	if apierrors.IsForbidden(err) {
		s.warn.Do(func() {
			s.log.Warn().Err(err).Msg("early-release needs permission to list and watch pods; waiting for the endpoints")
		})
	}
	return err
}

func (s *Session) goesOn() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := time.Now().Before(s.wantedUntil)
	for name, c := range s.candidates {
		if !c.readyAt.IsZero() && time.Since(c.readyAt) > handover {
			s.drop(name)
		}
		wanted = wanted || c.released
	}
	if s.ended = !wanted; s.ended {
		s.candidates = nil
	}
	return wanted
}

func (s *Session) see(ctx context.Context, pod *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	checks, checkable := checksOf(pod, time.Now())
	c := s.candidates[pod.Name]
	if c != nil && (!checkable || c.instance != instanceOf(pod) || relapsed(c.pod, pod)) {
		s.drop(pod.Name)
		c = nil
	}
	switch {
	case c != nil:
		if c.pod = pod; isReady(pod) && c.readyAt.IsZero() {
			c.readyAt = time.Now()
		}
	case len(checks) > 0 && !s.ended:
		ctx, stop := context.WithCancel(ctx)
		c = &candidate{pod: pod, instance: instanceOf(pod), stop: stop}
		s.candidates[pod.Name] = c
		s.probing.Go(func() { s.follow(ctx, c, checks) })
	}
}

func (s *Session) seeGone(pod any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name, err := cache.DeletionHandlingObjectToName(pod); err == nil {
		s.drop(name.Name)
	}
}

func (s *Session) drop(name string) {
	if c := s.candidates[name]; c != nil {
		c.stop()
		c.released = false
		delete(s.candidates, name)
		s.changed()
	}
}

// follow releases a pod for as long as it passes. If the kubelet has not agreed
// after its own rounds, it must be seeing something else, and the pod is taken
// back unless requests still wait.
func (s *Session) follow(ctx context.Context, c *candidate, checks []check) {
	patience := handover
	for _, check := range checks {
		patience = max(patience, handover+check.period*time.Duration(check.successes+1))
	}
	for awaitAll(ctx, checks) {
		s.setReleased(c, true)
		recheck(ctx, checks, time.Now().Add(patience))
		s.setReleased(c, false)
		for !s.wanted() && sleep(ctx, probeEvery) {
		}
	}
}

func (s *Session) wanted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.wantedUntil)
}

func (s *Session) setReleased(c *candidate, released bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.released = released
	s.changed()
}
