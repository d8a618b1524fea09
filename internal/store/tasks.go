package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"
)

// Kind is a kind of task. Each has its own workers.
type Kind string

// The kinds of task.
const (
	StoryTask  Kind = "story"  // take a story's next steps
	SyncTask   Kind = "sync"   // compare an issue or pull request with its story
	OutboxTask Kind = "outbox" // send an installation's writes
	PollTask   Kind = "poll"   // look for what no webhook told us
)

// rest is the least time between two starts of one task. A sync costs about
// ten calls to GitHub, so a burst of deliveries about one issue shares a few.
func (k Kind) rest() time.Duration {
	if k == SyncTask {
		return 250 * time.Millisecond
	}
	return 0
}

// Task names a piece of work. However often it is scheduled, it runs on one
// machine at a time, and once more if it was scheduled while running.
type Task struct {
	Kind Kind
	Key  string
	Lane int64 // a repository or installation; lanes take turns
}

// Lease is the right to run a task until it is released or runs out.
type Lease struct {
	Task
	Fence    int64
	Failures int // runs in a row that ended in a retry
}

// ErrLeaseLost means that another worker has taken the task.
var ErrLeaseLost = errors.New("another worker has taken over")

const (
	leaseTime = 15 * time.Second // how long a dead machine keeps its tasks
	renewal   = leaseTime / 5
)

const never = math.MaxInt64

const schedule = `INSERT INTO tasks (kind, key, lane, due, again) VALUES ($1, $2, $3, $4, $5)
	ON CONFLICT (kind, key) DO UPDATE SET
		due   = CASE WHEN tasks.holder = '' THEN excluded.due ELSE tasks.due END,
		again = CASE WHEN tasks.holder = '' THEN tasks.again ELSE excluded.due END
	WHERE excluded.due < CASE WHEN tasks.holder = '' THEN tasks.due ELSE tasks.again END`

// Schedule makes a task due at the given time, unless it is due sooner.
func (tx *Tx) Schedule(t Task, at time.Time) error {
	moved, err := changed(tx.sql.StmtContext(tx.ctx, tx.store.intake.schedule).ExecContext(tx.ctx, t.Kind, t.Key, t.Lane, at.UnixMilli(), int64(never)))
	if moved {
		tx.wake(t.Kind, at)
	}
	return err
}

// Schedule makes tasks due now.
func (s *Store) Schedule(ctx context.Context, tasks ...Task) error {
	if len(tasks) == 0 {
		return nil
	}
	// One order on every machine, so that they do not deadlock.
	tasks = slices.SortedFunc(slices.Values(tasks), func(a, b Task) int { return cmp.Compare(a.Key, b.Key) })
	return s.Do(ctx, func(tx *Tx) error {
		for _, t := range tasks {
			if err := tx.Schedule(t, tx.now); err != nil {
				return err
			}
		}
		return nil
	})
}

// Claim leases the next due task of a kind: from the lane that has waited
// longest for a turn, the one that has been due longest.
func (s *Store) Claim(ctx context.Context, kind Kind) (Lease, error) {
	for l, ok := s.inheritance(kind); ok; l, ok = s.inheritance(kind) {
		if err := s.Hold(ctx, l); !errors.Is(err, ErrLeaseLost) {
			return l, err
		}
	}
	for {
		l, now := Lease{Task: Task{Kind: kind}}, time.Now()
		// An outage runs out every lease, so their holders get time to renew them.
		steady := now.Sub(time.UnixMilli(s.shaken.Load())) > 3*renewal
		err := s.read.QueryRowContext(ctx, `
			SELECT t.key, t.lane, t.fence + 1, t.failures
			FROM tasks t LEFT JOIN turns u ON u.kind = t.kind AND u.lane = t.lane
			WHERE t.kind = $1 AND t.due <= $2 AND (t.holder = '' OR $3) AND t.started NOT BETWEEN $4 AND $5
			ORDER BY COALESCE(u.served, 0), t.due LIMIT 1`,
			kind, now.UnixMilli(), steady, now.Add(-kind.rest()).UnixMilli()+1, now.UnixMilli()).Scan(&l.Key, &l.Lane, &l.Fence, &l.Failures)
		if err != nil {
			return l, err
		}
		won := false
		err = s.Do(ctx, func(tx *Tx) (err error) {
			won, err = changed(tx.sql.ExecContext(ctx, `
				UPDATE tasks SET holder = $1, fence = $2, due = $3, again = $4, started = $5
				WHERE kind = $6 AND key = $7 AND fence = $2 - CAST(1 AS BIGINT) AND due <= $5`,
				s.node, l.Fence, tx.now.Add(leaseTime).UnixMilli(), int64(never), tx.now.UnixMilli(), kind, l.Key))
			if won {
				_, err = tx.sql.ExecContext(ctx, `INSERT INTO turns VALUES ($1, $2, $3)
					ON CONFLICT (kind, lane) DO UPDATE SET served = excluded.served`, kind, l.Lane, tx.now.UnixMicro())
			}
			return err
		})
		if won || err != nil {
			return l, err
		}
	}
}

// Hold renews a lease, and fails the transaction if the lease has been lost.
func (tx *Tx) Hold(l Lease) error {
	held, err := changed(tx.sql.ExecContext(tx.ctx,
		`UPDATE tasks SET due = $1 WHERE kind = $2 AND key = $3 AND fence = $4 AND holder <> ''`,
		tx.now.Add(leaseTime).UnixMilli(), l.Kind, l.Key, l.Fence))
	if err == nil && !held {
		return ErrLeaseLost
	}
	return err
}

// Hold renews a lease, or returns ErrLeaseLost.
func (s *Store) Hold(ctx context.Context, l Lease) error {
	return s.Do(ctx, func(tx *Tx) error { return tx.Hold(l) })
}

// Next says when a task that has run should run again.
type Next struct {
	At     time.Time // zero: only when it is scheduled
	Failed bool
}

// Release gives a lease back.
func (s *Store) Release(ctx context.Context, l Lease, next Next) error {
	at, failures := int64(never), 0
	if !next.At.IsZero() {
		at = next.At.UnixMilli()
	}
	if next.Failed {
		failures = l.Failures + 1
	}
	return s.Do(ctx, func(tx *Tx) error {
		var due int64
		err := tx.sql.QueryRowContext(ctx, `
			UPDATE tasks SET holder = '', failures = $1, due = CASE WHEN again < $2 THEN again ELSE $2 END
			WHERE kind = $3 AND key = $4 AND fence = $5 RETURNING due`, failures, at, l.Kind, l.Key, l.Fence).Scan(&due)
		if errors.Is(err, ErrNotFound) {
			return ErrLeaseLost
		}
		if err == nil && due != never {
			tx.wake(l.Kind, time.UnixMilli(due))
		}
		return err
	})
}

func (s *Store) shake() { s.shaken.Store(time.Now().UnixMilli()) }

// inherit takes over the leases that an earlier process on this data directory
// held. They are not freed for other machines, since the work is on this disk.
func (s *Store) inherit(ctx context.Context) error {
	rows, err := s.write.QueryContext(ctx, `UPDATE tasks SET fence = fence + 1, due = $1 WHERE holder = $2
		RETURNING kind, key, lane, fence, failures`, time.Now().Add(leaseTime).UnixMilli(), s.node)
	if err != nil {
		return err
	}
	leases, err := collect(rows, func(l *Lease) error { return rows.Scan(&l.Kind, &l.Key, &l.Lane, &l.Fence, &l.Failures) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inherited = map[Kind][]Lease{}
	for _, l := range leases {
		s.inherited[l.Kind] = append(s.inherited[l.Kind], l)
	}
	return err
}

// inheritance hands out each inherited lease once.
func (s *Store) inheritance(kind Kind) (l Lease, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ok = len(s.inherited[kind]) > 0; ok {
		l, s.inherited[kind] = s.inherited[kind][0], s.inherited[kind][1:]
	}
	return l, ok
}

// Due counts the tasks of a kind that wait for a worker.
func (s *Store) Due(ctx context.Context, kind Kind) (n int, err error) {
	err = s.read.QueryRowContext(ctx, `SELECT count(*) FROM tasks WHERE kind = $1 AND due <= $2`, kind, time.Now().UnixMilli()).Scan(&n)
	s.mu.Lock()
	defer s.mu.Unlock()
	return n + len(s.inherited[kind]), err
}
