package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func task(key string, lane int64) Task { return Task{Kind: StoryTask, Key: key, Lane: lane} }

func (r *rig) claim(by *Store) Lease {
	r.t.Helper()
	l, err := by.Claim(r.t.Context(), StoryTask)
	r.must(err)
	return l
}

func (r *rig) nothingFor(by *Store) {
	r.t.Helper()
	if l, err := by.Claim(r.t.Context(), StoryTask); !errors.Is(err, ErrNotFound) {
		r.t.Fatalf("claimed %+v, %v", l, err)
	}
}

// Tests move the leases instead of waiting for them.
func (r *rig) expireLeases() { r.exec(`UPDATE tasks SET due = 0 WHERE holder <> ''`) }
func (r *rig) extendLeases() { r.exec(`UPDATE tasks SET due = due + 3600000 WHERE holder <> ''`) }

func TestATaskScheduledWhileItRunsRunsOnceMore(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.must(r.Schedule(t.Context(), task("one", 1), task("one", 1)))
		l := r.claim(r.Store)
		r.extendLeases()
		r.must(r.Schedule(t.Context(), l.Task, l.Task))
		r.nothingFor(r.Store)
		r.must(r.Release(t.Context(), l, Next{At: time.Now().Add(time.Hour), Failed: true}))
		l = r.claim(r.Store)
		equal(t, "failures", l.Failures, 1)
		r.must(r.Release(t.Context(), l, Next{}))
		r.nothingFor(r.Store)
	})
}

func TestASyncRestsBeforeItRunsAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		sync := Task{Kind: SyncTask, Key: "one"}
		var starts []time.Time
		for len(starts) < 2 {
			r.must(r.Schedule(t.Context(), sync))
			before := time.Now()
			if l, err := r.Claim(t.Context(), SyncTask); !errors.Is(err, ErrNotFound) {
				r.must(err)
				starts = append(starts, before)
				r.must(r.Release(t.Context(), l, Next{}))
			}
		}
		if gap := time.Since(starts[0]); gap < SyncTask.rest()-time.Millisecond {
			t.Errorf("it ran twice within %s", gap)
		}
	})
}

func TestAStaleWorkerWritesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.must(r.Schedule(t.Context(), task("one", 1)))
		stale := r.claim(r.Store)
		equal(t, "leases of over 30 seconds", r.rows(fmt.Sprint("tasks WHERE due > ", time.Now().Add(30*time.Second).UnixMilli())), 0)
		r.expireLeases()
		second := r.open("second")
		fresh := r.claim(second)
		err := r.Do(t.Context(), func(tx *Tx) error {
			r.must(tx.Enqueue(widgets, 0, Effect{Key: "stale"}))
			return tx.Hold(stale)
		})
		equal(t, "writing", err, ErrLeaseLost)
		equal(t, "effects", r.rows("outbox"), 0)
		equal(t, "releasing", r.Release(t.Context(), stale, Next{}), ErrLeaseLost)
		r.must(second.Hold(t.Context(), fresh))
	})
}

func TestARestartedMachineKeepsItsTasks(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		restarted, second := r.open("first"), r.open("second")
		r.must(r.Schedule(t.Context(), task("one", 1)))
		old := r.claim(r.Store)
		r.must(restarted.inherit(t.Context()))
		r.nothingFor(second)
		equal(t, "task", r.claim(restarted).Task, old.Task)
		equal(t, "the old lease", r.Hold(t.Context(), old), ErrLeaseLost)
	})
}

func TestLeasesThatRanOutInAnOutageAreLeftToTheirHolders(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.must(r.Schedule(t.Context(), task("running", 1)))
		l := r.claim(r.Store)
		r.must(r.Schedule(t.Context(), task("new", 1)))
		r.expireLeases()
		second := r.open("second")
		second.shaken.Store(time.Now().Add(time.Hour).UnixMilli())
		equal(t, "task", r.claim(second).Key, "new")
		r.must(r.Hold(t.Context(), l))
	})
}

func TestLanesTakeTurns(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		var busy []Task
		for i := range 100 {
			busy = append(busy, task(fmt.Sprint(i), 1))
		}
		r.must(r.Schedule(t.Context(), busy...))
		r.claim(r.Store)
		r.must(r.Schedule(t.Context(), task("a", 2), task("b", 2)))
		var lanes []int64
		for range 5 {
			lanes = append(lanes, r.claim(r.Store).Lane)
		}
		equal(t, "lanes", fmt.Sprint(lanes), "[2 1 2 1 1]")
	})
}

func TestMachinesShareTasksAndOutliveAPanic(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		machines := []*Store{r.Store}
		if r.options.URL != "" {
			machines = append(machines, r.open("second"), r.open("third"))
		}
		ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
		defer stop()
		var tasks []Task
		for i := range 30 {
			tasks = append(tasks, task(fmt.Sprint(i), int64(i%3)))
		}
		var ran sync.Map
		var runs atomic.Int32
		var workers sync.WaitGroup
		for _, s := range machines {
			workers.Go(func() {
				equal(t, "error", s.Work(ctx, Worker{Kind: StoryTask, Slots: 2, Run: func(_ context.Context, l Lease) Next {
					if _, twice := ran.LoadOrStore(l.Key, true); twice && l.Failures == 0 {
						t.Errorf("%s ran twice", l.Key)
					}
					if l.Failures == 0 && int(runs.Add(1)) == len(tasks) {
						stop()
					}
					if l.Key == "0" {
						panic("a fault in one task")
					}
					return Next{}
				}}), nil)
			})
		}
		r.must(r.Schedule(t.Context(), slices.Clone(tasks)...))
		workers.Wait()
		equal(t, "runs", int(runs.Load()), len(tasks))
		equal(t, "leases left", r.rows("tasks WHERE holder <> ''"), 0)
	})
}
