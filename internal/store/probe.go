package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Probe reports whether the database answers and whether a service has used
// it. Unlike Open it creates and migrates nothing, so a newer binary can look
// at the database of an older service that is running.
func Probe(ctx context.Context, o Options) (used bool, err error) {
	s, query := &Store{closed: make(chan struct{})}, `SELECT to_regclass('stories') IS NOT NULL`
	if o.URL != "" {
		err = s.openPostgres(ctx, o.URL)
	} else {
		path := filepath.Join(o.Dir, "storyloop.db")
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		query, err = `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'stories'`, s.openSQLite(path)
	}
	if err != nil {
		return false, err
	}
	defer s.Close()
	err = s.read.QueryRowContext(ctx, query).Scan(&used)
	return used, err
}
