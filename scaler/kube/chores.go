package kube

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const (
	// choreWorkers is small so that a burst of wakes has the server to itself.
	choreWorkers = 3
	// choreAttempts spans about five minutes.
	choreAttempts = 70
	mostChores    = 20000
	// flushLimit bounds the time that shutdown gives to the chores left.
	flushLimit = 3 * time.Second
)

// chores runs the writes that no request waits for, and retries them.
type chores struct {
	log   zerolog.Logger
	queue workqueue.TypedRateLimitingInterface[*chore]
	open  atomic.Int64
}

type chore struct {
	service types.NamespacedName
	// do is not called again after a *scaler.Fault.
	do func(ctx context.Context, again bool) error
}

func newChores(log zerolog.Logger) *chores {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[*chore](50*time.Millisecond, 5*time.Second)
	return &chores{log: log, queue: workqueue.NewTypedRateLimitingQueue(backoff)}
}

func (c *chores) add(service types.NamespacedName, do func(ctx context.Context, again bool) error) {
	if c.open.Add(1) > mostChores {
		c.open.Add(-1)
		c.log.Warn().Stringer("service", service).Msg("too many writes await the API server; dropping one")
		return
	}
	c.queue.Add(&chore{service, do})
}

// run works until ctx ends, and a moment longer if chores are waiting.
func (c *chores) run(ctx context.Context) {
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var workers sync.WaitGroup
	for range choreWorkers {
		workers.Go(func() {
			for c.next(working) {
			}
		})
	}
	<-ctx.Done()
	defer time.AfterFunc(flushLimit, stop).Stop()
	c.queue.ShutDown()
	workers.Wait()
}

func (c *chores) next(ctx context.Context) bool {
	next, ended := c.queue.Get()
	if ended {
		return false
	}
	defer c.queue.Done(next)
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	failures := c.queue.NumRequeues(next)
	err := next.do(ctx, failures > 0)
	if err != nil && !isFault(err) && failures < choreAttempts && !c.queue.ShuttingDown() {
		c.queue.AddRateLimited(next)
		return true
	}
	if err != nil {
		c.log.Warn().Err(err).Stringer("service", next.service).Msg("giving up a write to the cluster")
	}
	c.queue.Forget(next)
	c.open.Add(-1)
	return true
}
