package store

import (
	"context"
	"time"

	"github.com/storyloop/storyloop/internal/engine"
)

// Prune deletes what is no longer needed: the checkpoints of merged stories,
// and deliveries and idle tasks from before the given time. Any other story
// may yet be continued, so its work stays.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	return s.Do(ctx, func(tx *Tx) error {
		if _, err := tx.sql.ExecContext(ctx, `DELETE FROM checkpoints WHERE story IN (SELECT id FROM stories WHERE rank = $1)`, rank(engine.Merged)); err != nil {
			return err
		}
		if _, err := tx.sql.ExecContext(ctx, `DELETE FROM deliveries WHERE received < $1`, before.UnixMilli()); err != nil {
			return err
		}
		// A story's task keeps its row, so that its fencing number never repeats.
		_, err := tx.sql.ExecContext(ctx, `DELETE FROM tasks WHERE kind = $1 AND due = $2 AND started < $3`, SyncTask, int64(never), before.UnixMilli())
		return err
	})
}
