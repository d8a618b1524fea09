package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/github"
	"github.com/storyloop/storyloop/internal/markdown"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/templates"
)

// labelling is a label that the story has not seen yet.
type labelling struct {
	github.Event
	valid    bool // a writer put it on the text that we read
	outsider bool // the issue's author is not a writer
}

func labelKey(e github.Event) string { return fmt.Sprint("label:", e.ID) }

// readIssue reads an open issue that has the label.
func (l *look) readIssue(ctx context.Context) error {
	events, err := l.gh.Events(ctx, l.issue.Number)
	if err != nil {
		return err
	}
	var latest github.Event
	for _, e := range events {
		if e.Event == "labeled" && strings.EqualFold(e.Label.Name, l.Config.Label) {
			latest = e
		}
	}
	switch {
	case latest.ID == 0 && l.story == nil:
		return errors.New("GitHub does not show yet who added the label")
	case latest.ID != 0 && !l.seen(labelKey(latest)):
		err = l.readLabel(ctx, latest)
	}
	if err != nil || l.story == nil && !l.label.valid {
		return err
	}
	if s := l.story; s != nil && !s.Issue.EditLeftOut && l.textDiffers(s.Issue) {
		if l.editedLater, err = l.outsiderEdited(ctx, s.Issue.LabelledAt); err != nil {
			return err
		}
	}
	if s := l.story; s == nil || blockable(&s.Story) {
		if err := l.readBlockers(ctx); err != nil {
			return err
		}
	}
	return l.readConversation(ctx, l.issue.Number)
}

func (l *look) readLabel(ctx context.Context, e github.Event) error {
	l.label = &labelling{Event: e}
	number := l.issue.Number
	if writer, err := l.isWriter(ctx, e.Actor); !writer {
		l.notices = append(l.notices, comment(fmt.Sprintf("not-a-writer:%d:%.8s", number, digest(e.Actor.Login)), number, templates.NotAWriter(l.Config.Label, e.Actor.Login)))
		return err
	}
	// The label may be newer than the text that was read, and so vouch for another.
	fresh, err := l.gh.Issue(ctx, number)
	if err != nil {
		return err
	}
	l.issue.Title, l.issue.Body = fresh.Title, fresh.Body
	if edited, err := l.outsiderEdited(ctx, e.CreatedAt); edited || err != nil {
		l.notices = append(l.notices, comment(fmt.Sprintf("edited:%d:%d", number, e.ID), number, templates.EditedAfterLabel(l.Config.Label)))
		return err
	}
	writer, err := l.isWriter(ctx, l.issue.User)
	l.label.valid, l.label.outsider = true, !writer
	return err
}

// outsiderEdited reports whether anyone but a writer changed the title or body
// at or after a time. It is asked after the text was read, so it covers that text.
func (l *look) outsiderEdited(ctx context.Context, since time.Time) (bool, error) {
	events, err := l.gh.Events(ctx, l.issue.Number)
	if err != nil {
		return false, err
	}
	edits, err := l.gh.Edits(ctx, l.issue.Number)
	if err != nil {
		return false, err
	}
	for _, e := range events {
		if e.Event == "renamed" {
			edits = append(edits, github.Edit{By: e.Actor, At: e.CreatedAt})
		}
	}
	for _, edit := range edits {
		if edit.At.Before(since) {
			continue
		}
		if edit.By.IsBot() { // GraphQL gives it a login that a person may have too
			return true, nil
		}
		if writer, err := l.isWriter(ctx, edit.By); !writer {
			return err == nil, err
		}
	}
	return false, nil
}

// text is the issue as a person sees it on GitHub.
func (l *look) text() (title, body string) {
	return l.Secrets.String(markdown.VisibleLine(l.issue.Title)), l.visible(l.issue.Body)
}

// visible is how people's Markdown enters a story. Secrets go now, since one
// that has been escaped or cut can no longer be found.
func (r *Runner) visible(text string) string { return r.Secrets.String(markdown.Visible(text)) }

func (l *look) textDiffers(known engine.Issue) bool {
	title, body := l.text()
	return title != known.Title || body != known.Body
}

// applyIssue takes in the label, the text and the comments, in the order in
// which they happened, and returns the notices that they call for.
func (l *look) applyIssue(s *engine.Story) (notices []store.Effect) {
	for _, c := range l.conversations {
		l.revise(s, c)
	}
	if label := l.label; label != nil && s.First(labelKey(label.Event)) && label.valid {
		// Commands given while there was no story, or a stopped one, have lapsed.
		obey := l.story != nil && s.Stopped == ""
		notices = l.applyComments(s, label.CreatedAt, obey)
		s.Issue.Title, s.Issue.Body = l.text()
		s.Issue.Outsider, s.Issue.LabelledAt, s.Issue.EditLeftOut = label.outsider, label.CreatedAt, false
		s.Record(engine.Entry{Kind: "labelled", By: label.Actor.Login})
		s.Relabel(label.Actor.Login)
	} else if l.editedLater {
		s.Issue.EditLeftOut = true
		s.Record(engine.Entry{Kind: "edit-left-out"})
	} else if !s.Issue.EditLeftOut {
		s.Issue.Title, s.Issue.Body = l.text()
	}
	return slices.Concat(notices, l.applyBlockers(s), l.applyComments(s, time.Time{}, true))
}

// blockers are the open issues that must close before a story starts.
type blockers struct {
	read  bool
	names []string
	cycle []string // from the issue back to itself, if it blocks itself
}

// blockable reports whether blockers still count for a story. People often
// label first and link afterwards, so they do until a worker takes it.
func blockable(s *engine.Story) bool {
	return s.Wait != nil && s.Wait.Kind == engine.ForIssue || s.State() == engine.Queued && s.Work.Baseline == ""
}

func (l *look) name(issue github.Issue) string {
	if strings.EqualFold(issue.Repo(), l.repo.FullName) {
		return fmt.Sprint("#", issue.Number)
	}
	return fmt.Sprint(issue.Repo(), "#", issue.Number)
}

func (l *look) readBlockers(ctx context.Context) error {
	const most = 100 // issues to search for a cycle
	visited := map[int64]bool{l.issue.ID: true}
	var follow func(from github.Issue, chain []string) error
	follow = func(from github.Issue, chain []string) error {
		blocking, err := l.gh.BlockedBy(ctx, from.Repo(), from.Number)
		for _, issue := range blocking {
			if from.ID == l.issue.ID {
				l.blockers.names = append(l.blockers.names, l.name(issue))
			}
			longer := append(slices.Clip(chain), l.name(issue))
			if issue.ID == l.issue.ID {
				l.blockers.cycle = longer
			}
			if err == nil && !visited[issue.ID] && len(visited) < most {
				visited[issue.ID] = true
				err = follow(issue, longer)
			}
		}
		if from.ID != l.issue.ID && github.Refused(err) {
			return nil // it is in a repository that the App cannot read
		}
		return err
	}
	l.blockers.read = true
	return follow(l.issue, []string{l.name(l.issue)})
}

func (l *look) applyBlockers(s *engine.Story) []store.Effect {
	switch b := l.blockers; {
	case !b.read || !blockable(s):
	case len(b.names) == 0:
		s.Release(engine.ForIssue)
	case len(b.cycle) == 0:
		verb := "that is"
		if len(b.names) > 1 {
			verb = "they are"
		}
		s.Await(engine.Wait{Kind: engine.ForIssue, Reason: fmt.Sprintf("It is blocked by %s, and starts when %s closed.", strings.Join(b.names, ", "), verb)})
	default:
		chain := b.cycle[0] + " is blocked by " + strings.Join(b.cycle[1:], ", which is blocked by ") + "."
		s.Await(engine.Wait{Kind: engine.ForIssue, Reason: "Its dependencies form a cycle: " + chain})
		return []store.Effect{comment(fmt.Sprintf("cycle:%d:%.8s", s.Issue.Number, digest(chain)), s.Issue.Number, templates.Cycle(chain))}
	}
	return nil
}
