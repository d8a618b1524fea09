package store

import (
	"context"
	"encoding/json"
	"strconv"
	"time"
)

// EffectKind is a kind of write to GitHub.
type EffectKind string

// Effects that happen once, with the text they were given.
const (
	PostComment EffectKind = "comment"
	PostReply   EffectKind = "reply" // in a review thread
	PostCheck   EffectKind = "check"
	OpenIssue   EffectKind = "issue"
	MakeLabels  EffectKind = "labels"
)

// Effects that bring GitHub in line with the story as it is when they are
// sent. Asking again before then costs nothing more.
const (
	ShowStatus  EffectKind = "status"
	ShowWaiting EffectKind = "waiting" // the label
)

// Effect is a write to GitHub. Its key is unique in its repository.
type Effect struct {
	Key        string
	Kind       EffectKind
	Number     int    `json:",omitempty"` // the issue or pull request
	Thread     int64  `json:",omitempty"`
	Commit     string `json:",omitempty"`
	Conclusion string `json:",omitempty"`
	Title      string `json:",omitempty"`
	Body       string `json:",omitempty"`
}

// Outgoing is an effect in the outbox.
type Outgoing struct {
	Effect
	Repo   Repo
	Story  int64 // zero if it belongs to none
	Due    time.Time
	Tries  int    // above zero, an earlier try may have reached GitHub
	Remote int64  // the id of what an earlier send made
	Sent   string // a digest of what it said

	id, version int64
}

// OutboxOf is the task that sends an installation's effects.
func OutboxOf(installation int64) Task {
	return Task{Kind: OutboxTask, Key: strconv.FormatInt(installation, 10), Lane: installation}
}

// Enqueue adds an effect, unless one with its key was ever added.
func (tx *Tx) Enqueue(repo Repo, story int64, e Effect) error {
	return tx.enqueue(repo, story, e, tx.now, `DO NOTHING`)
}

// Refresh adds an effect, or has it sent once more within the given time.
func (tx *Tx) Refresh(repo Repo, story int64, e Effect, within time.Duration) error {
	return tx.enqueue(repo, story, e, tx.now.Add(within), `DO UPDATE SET pending = TRUE, version = outbox.version + 1,
		due = CASE WHEN outbox.pending AND outbox.due < excluded.due THEN outbox.due ELSE excluded.due END`)
}

func (tx *Tx) enqueue(repo Repo, story int64, e Effect, due time.Time, onConflict string) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	added, err := changed(tx.sql.ExecContext(tx.ctx,
		`INSERT INTO outbox (repo, key, story, effect, due) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (repo, key) `+onConflict,
		repo.ID, e.Key, story, string(text), due.UnixMilli()))
	if !added {
		return err
	}
	return tx.Schedule(OutboxOf(repo.Installation), due)
}

// NextEffect returns the effect that an installation should send next: the
// oldest that is due, stories before housekeeping, or else the next to fall due.
func (s *Store) NextEffect(ctx context.Context, installation int64) (Outgoing, error) {
	var o Outgoing
	var text []byte
	var due int64
	err := s.read.QueryRowContext(ctx, `
		SELECT o.id, o.version, o.story, o.effect, o.due, o.tries, o.remote, o.sent, r.id, r.installation, r.full_name
		FROM outbox o JOIN repos r ON r.id = o.repo WHERE o.pending AND r.installation = $1
		ORDER BY CASE WHEN o.due > $2 THEN o.due ELSE 0 END, o.story = 0, o.due, o.id LIMIT 1`, installation, time.Now().UnixMilli()).
		Scan(&o.id, &o.version, &o.Story, &text, &due, &o.Tries, &o.Remote, &o.Sent, &o.Repo.ID, &o.Repo.Installation, &o.Repo.FullName)
	if err != nil {
		return o, err
	}
	o.Due = time.UnixMilli(due)
	return o, json.Unmarshal(text, &o.Effect)
}

// Trying records, before a send, that the effect may reach GitHub.
func (tx *Tx) Trying(o Outgoing) error {
	_, err := tx.sql.ExecContext(tx.ctx, `UPDATE outbox SET tries = tries + 1 WHERE id = $1`, o.id)
	return err
}

// Postpone puts an effect off, so that those behind it can go first.
func (tx *Tx) Postpone(o Outgoing, until time.Time) error {
	_, err := tx.sql.ExecContext(tx.ctx, `UPDATE outbox SET due = $1 WHERE id = $2`, until.UnixMilli(), o.id)
	return err
}

// parked is the due time of effects for a repository that the App cannot reach.
var parked = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Park holds an effect until Unpark.
func (tx *Tx) Park(o Outgoing) error { return tx.Postpone(o, parked) }

// Parked lists the repositories that have parked effects.
func (s *Store) Parked(ctx context.Context) ([]int64, error) {
	rows, err := s.read.QueryContext(ctx, `SELECT DISTINCT repo FROM outbox WHERE pending AND due = $1`, parked.UnixMilli())
	if err != nil {
		return nil, err
	}
	return collect(rows, func(id *int64) error { return rows.Scan(id) })
}

// Unpark makes a repository's pending effects due.
func (tx *Tx) Unpark(repo Repo) error {
	if _, err := tx.sql.ExecContext(tx.ctx, `UPDATE outbox SET due = $1 WHERE pending AND repo = $2`, tx.now.UnixMilli(), repo.ID); err != nil {
		return err
	}
	return tx.Schedule(OutboxOf(repo.Installation), tx.now)
}

// Settle records the end of a send. An effect that was refreshed meanwhile
// stays pending.
func (tx *Tx) Settle(o Outgoing) error {
	_, err := tx.sql.ExecContext(tx.ctx, `UPDATE outbox SET pending = version <> $1, tries = 0, remote = $2, sent = $3 WHERE id = $4`,
		o.version, o.Remote, o.Sent, o.id)
	return err
}

// Forget makes the next send of an effect go out even if it says nothing new.
func (tx *Tx) Forget(repo int64, key string) (sent bool, err error) {
	return changed(tx.sql.ExecContext(tx.ctx, `UPDATE outbox SET sent = '' WHERE repo = $1 AND key = $2 AND NOT pending AND sent <> ''`, repo, key))
}
