package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/github"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/templates"
)

// ask pushes the work so far, where it may, and posts the story's question.
func (j *job) ask(ctx context.Context) error {
	const pushTries = 3
	withheld, err := j.share(ctx)
	if h, ok := errors.AsType[*halt](err); ok {
		withheld, err = map[engine.Cause]string{
			engine.Protected:   "it holds a protected change, which will be shown for approval when it is finished.",
			engine.Unpushable:  "it contains one of the service's secrets.",
			engine.PushRefused: "GitHub refused it.",
		}[h.Cause], nil
	}
	if err != nil {
		if ctx.Err() != nil || errors.Is(err, store.ErrLeaseLost) || errors.Is(err, store.ErrUnavailable) || errors.Is(err, errInterrupted) ||
			github.NoAccess(err) || j.story.Trouble.Count < pushTries {
			return err
		}
		withheld = j.Secrets.String(err.Error()) // the question matters more than the link
	}
	j.markEarlierComments(ctx)
	return j.commit(ctx, func(tx *store.Tx, s *store.Story) error {
		if s.Halt == nil {
			return nil // a restart came meanwhile
		}
		s.Asked()
		return enqueue(tx, s, comment(askKey(&s.Story), cmp.Or(s.Pull.Number, s.Issue.Number), templates.Escalation(j.view(s), withheld)))
	})
}

func askKey(s *engine.Story) string { return fmt.Sprintf("ask:%d:%d", s.Issue.Number, s.Halt.Number) }

// share pushes a halted story's work, or says why it does not.
func (j *job) share(ctx context.Context) (withheld string, err error) {
	s, w := j.story, j.story.Work
	switch {
	case w.Unsaved || s.Session != nil:
		return "it is in its checkout on the service's machine.", nil
	case w.Head == cmp.Or(w.Tip, w.Baseline):
		return "", nil
	case s.Halt.Cause == engine.Protected:
		return "it waits for this approval.", nil
	case s.Halt.Cause == engine.PushRefused, s.Halt.Cause == engine.Unpushable:
		return "see above.", nil
	}
	if err := j.restore(ctx); err != nil {
		return "", err
	}
	from, err := j.origin(ctx)
	if err != nil {
		return "", err
	}
	if s.Pull.Number != 0 {
		// A push would bring back a branch that was merged and deleted.
		if _, err := j.findPull(ctx, from.Repo); err != nil {
			return "", err
		}
	}
	b, err := j.pull(ctx, from)
	if err != nil {
		return "", err
	}
	w = j.story.Work
	if marked, err := j.ws.WithMarkers(ctx, w.Head, w.Settled); err != nil || len(marked)+len(w.Conflicts) > 0 {
		return "it has merge conflicts that are not settled.", err
	}
	if err := j.push(ctx, b); err != nil {
		return "", err
	}
	return "", j.commit(ctx, j.withCheckRun(func(s *engine.Story) bool { s.Pushed(); return true }))
}
