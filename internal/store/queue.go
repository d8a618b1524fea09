package store

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/rs/zerolog"
)

var quiet = slog.New(slog.DiscardHandler)

// Worker runs the tasks of one kind.
type Worker struct {
	Kind  Kind
	Slots int // tasks at a time on this machine
	// Run does the task. Its context ends with ErrLeaseLost if the lease does.
	Run func(context.Context, Lease) Next
}

// wakeArgs is the only River job: "tasks of this job's queue are due".
type wakeArgs struct{}

func (wakeArgs) Kind() string { return "wake" }

// wake adds a job to the transaction if the time has come. Later times are
// left to the sweep.
func (tx *Tx) wake(kind Kind, at time.Time) {
	queued := slices.ContainsFunc(tx.wakes, func(p river.InsertManyParams) bool { return p.InsertOpts.Queue == string(kind) })
	if !queued && !at.After(time.Now()) {
		tx.wakes = append(tx.wakes, river.InsertManyParams{Args: wakeArgs{}, InsertOpts: &river.InsertOpts{Queue: string(kind), MaxAttempts: 1}})
	}
}

// crew is the workers of one kind on this machine.
type crew struct {
	Worker
	busy atomic.Int32
}

// Work runs tasks until ctx ends, and returns once those in progress have
// wound down. Their contexts end with ctx.
func (s *Store) Work(ctx context.Context, workers ...Worker) error {
	lasting := context.WithoutCancel(ctx)
	if err := s.inherit(lasting); err != nil {
		return err
	}
	crews, queues, jobs := map[string]*crew{}, map[string]river.QueueConfig{}, river.NewWorkers()
	for _, w := range workers {
		crews[string(w.Kind)], queues[string(w.Kind)] = &crew{Worker: w}, river.QueueConfig{MaxWorkers: w.Slots}
	}
	var working sync.RWMutex // each drain holds it for reading
	river.AddWorker(jobs, river.WorkFunc(func(_ context.Context, job *river.Job[wakeArgs]) error {
		working.RLock()
		defer working.RUnlock()
		s.drain(ctx, crews[job.Queue])
		return nil
	}))
	client, err := river.NewClient(s.driver, &river.Config{
		Queues: queues, Workers: jobs, Logger: quiet,
		FetchCooldown: 5 * time.Millisecond,
		// Leases, not job timeouts, decide who may run a task. These only let
		// River tidy up after a machine that died.
		JobTimeout: 24 * time.Hour, RescueStuckJobsAfter: 25 * time.Hour, CompletedJobRetentionPeriod: time.Minute,
	})
	if err != nil {
		return err
	}
	if err := client.Start(lasting); err != nil {
		return err
	}
	for tick := time.Tick(500 * time.Millisecond); ctx.Err() == nil; {
		began := time.Now()
		for _, c := range crews {
			s.sweep(ctx, c)
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
		if time.Since(began) > leaseTime/2 {
			s.shake() // this machine was paused, or the database hung
		}
	}
	working.Lock()
	working.Unlock() //nolint:staticcheck // it waits for the drains, and later ones do nothing
	// River keeps trying to record its jobs in a database that is down, and they do not matter.
	brief, cancel := context.WithTimeout(lasting, 2*time.Second)
	defer cancel()
	_ = client.Stop(brief)
	return nil
}

// sweep wakes a free worker if a task is due: one whose time has come, whose
// lease ran out, or whose job was lost.
func (s *Store) sweep(ctx context.Context, c *crew) {
	if int(c.busy.Load()) >= c.Slots {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, leaseTime)
	defer cancel()
	if n, err := s.Due(ctx, c.Kind); err != nil {
		s.shake()
	} else if n > 0 {
		// A failure here is met by the next sweep.
		_ = s.Do(ctx, func(tx *Tx) error { tx.wake(c.Kind, tx.now); return nil })
	}
}

// drain runs due tasks until none is left.
func (s *Store) drain(ctx context.Context, c *crew) {
	c.busy.Add(1)
	defer c.busy.Add(-1)
	for ctx.Err() == nil {
		lease, err := s.Claim(ctx, c.Kind)
		if err == nil {
			s.sweep(ctx, c)
			err = s.run(ctx, c, lease)
		}
		if err != nil {
			if ctx.Err() == nil && !errors.Is(err, ErrNotFound) {
				zerolog.Ctx(ctx).Warn().Err(err).Str("task", string(c.Kind)).Msg("the queue could not be worked")
			}
			return
		}
	}
}

func (s *Store) run(ctx context.Context, c *crew, lease Lease) error {
	task, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The lease is kept past ctx's end, while the task checkpoints.
	alive, finish := context.WithCancel(context.WithoutCancel(ctx))
	defer finish()
	go func() {
		for tick := time.Tick(renewal); ; {
			select {
			case <-alive.Done():
				return
			case <-tick:
				// While the database is down nobody else can take the task either.
				brief, done := context.WithTimeout(alive, leaseTime/2)
				if err := s.Hold(brief, lease); errors.Is(err, ErrLeaseLost) {
					cancel(err)
				}
				done()
			}
		}
	}()
	next := c.survive(task, lease)
	// If this fails, the lease runs out and the task runs again.
	brief, done := context.WithTimeout(alive, leaseTime)
	defer done()
	return s.Release(brief, lease, next)
}

// survive runs a task and logs its panic, which River would swallow.
func (c *crew) survive(ctx context.Context, lease Lease) (next Next) {
	defer func() {
		if cause := recover(); cause != nil {
			zerolog.Ctx(ctx).Error().Str("task", string(c.Kind)+" "+lease.Key).Bytes("stack", debug.Stack()).Msgf("panic: %v", cause)
			next = Next{At: time.Now().Add(time.Minute), Failed: true}
		}
	}()
	return c.Run(ctx, lease)
}
