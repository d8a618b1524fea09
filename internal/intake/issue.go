package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/github"
)

// readLabelled reads an open issue that has the label.
func (r *reading) readLabelled(ctx context.Context) error {
	events, err := r.gh.Events(ctx, r.issue.Number)
	if err != nil {
		return err
	}
	var latest github.Event
	for _, e := range events {
		if e.Event == "labeled" && strings.EqualFold(e.Label.Name, r.in.Label) {
			latest = e
		}
	}
	switch {
	case latest.ID == 0 && r.story == nil:
		return errors.New("GitHub does not show yet who added the label")
	case latest.ID != 0 && !r.seen(engine.LabelKey(latest.ID)):
		err = r.readLabel(ctx, latest)
	}
	if err != nil || r.story == nil && r.Label.Refusal(r.issue.Number) != nil {
		return err
	}
	r.Title, r.Body = r.textOf(r.issue)
	r.Divided = r.issue.SubIssues.Total > 0
	if s := r.story; s != nil && !s.Issue.EditLeftOut && (r.Title != s.Issue.Title || r.Body != s.Issue.Body) {
		if r.EditedLater, err = r.outsiderEdited(ctx, r.issue, s.Issue.LabelledAt); err != nil {
			return err
		}
	}
	if r.issue.PullRequest == nil && (r.story == nil || r.story.Blockable()) {
		if err := r.readBlockers(ctx); err != nil {
			return err
		}
	}
	return r.readConversation(ctx, r.issue.Number)
}

func (r *reading) readLabel(ctx context.Context, e github.Event) (err error) {
	r.Label = &engine.Label{ID: e.ID, By: e.Actor.Login, At: e.CreatedAt}
	var part *engine.Part // if an epic's approval vouches for the label
	if err = r.vouch(ctx, e); err == nil && r.issue.PullRequest == nil {
		part, err = r.readEpic(ctx, e)
	}
	label := r.Label
	if err != nil || !label.Writer {
		return err
	}
	if r.story == nil {
		if label.Pull, err = r.theirPull(ctx); err != nil {
			return err
		}
	}
	// The label may be newer than the text that was read, and so vouch for another.
	fresh, err := r.gh.Issue(ctx, r.issue.Number)
	if err != nil {
		return err
	}
	r.issue.Title, r.issue.Body = fresh.Title, fresh.Body
	if part != nil && part.Print == engine.TextPrint(r.textOf(r.issue)) {
		return nil
	}
	if label.Edited, err = r.outsiderEdited(ctx, r.issue, label.At); label.Edited || part != nil || err != nil {
		return err
	}
	writer, err := r.isWriter(ctx, r.issue.User)
	if r.Brief != nil && r.madeFor(r.Brief.Number, r.issue) {
		writer = !r.Brief.Outsider
	}
	label.Outsider = !writer || e.Actor.IsBot() && label.Comment == 0
	return err
}

// edits lists the changes to an issue's title and body.
func (r *reading) edits(ctx context.Context, issue github.Issue) ([]github.Edit, error) {
	events, err := r.gh.Events(ctx, issue.Number)
	if err != nil {
		return nil, err
	}
	edits, err := r.gh.Edits(ctx, issue)
	for _, e := range events {
		if e.Event == "renamed" {
			edits = append(edits, github.Edit{By: e.Actor, At: e.CreatedAt})
		}
	}
	return edits, err
}

// outsiderEdited reports whether anyone but a writer changed the title or body
// at or after a time. It is asked after the text was read, so it covers that text.
func (r *reading) outsiderEdited(ctx context.Context, issue github.Issue, since time.Time) (bool, error) {
	edits, err := r.edits(ctx, issue)
	if err != nil {
		return false, err
	}
	for _, edit := range edits {
		// The history of an issue that the App opened begins with the App's text.
		if edit.At.Before(since) || edit.By.IsBot() && edit.By.Login == r.app.Slug {
			continue
		}
		if edit.By.IsBot() { // GraphQL gives it a login that a person may have too
			return true, nil
		}
		if writer, err := r.isWriter(ctx, edit.By); !writer {
			return err == nil, err
		}
	}
	return false, nil
}

// here reports whether an issue is in the story's repository.
func (r *reading) here(issue github.Issue) bool {
	return strings.EqualFold(issue.Repo(), r.repo.FullName)
}

func (r *reading) name(issue github.Issue) string {
	if r.here(issue) {
		return fmt.Sprint("#", issue.Number)
	}
	return fmt.Sprint(issue.Repo(), "#", issue.Number)
}

func (r *reading) readBlockers(ctx context.Context) error {
	const most = 100 // issues to search for a cycle
	visited := map[int64]bool{r.issue.ID: true}
	var follow func(from github.Issue, chain []string) error
	follow = func(from github.Issue, chain []string) error {
		blocking, err := r.gh.BlockedBy(ctx, from.Repo(), from.Number)
		for _, issue := range blocking {
			if from.ID == r.issue.ID && issue.NotPlanned() {
				r.Blockers.Dropped = append(r.Blockers.Dropped, r.name(issue))
			}
			if !issue.Open() {
				continue
			}
			if from.ID == r.issue.ID {
				r.Blockers.Names = append(r.Blockers.Names, r.name(issue))
			}
			longer := append(slices.Clip(chain), r.name(issue))
			if issue.ID == r.issue.ID {
				r.Blockers.Cycle = longer
			}
			// An epic's own links form no cycle, so any is found from another link. Following
			// them from each story would cost the square of their number in calls.
			approved := from.ID == r.issue.ID && r.story != nil && slices.Contains(r.story.Issue.Epic.Needs, r.name(issue))
			if err == nil && !approved && !visited[issue.ID] && len(visited) < most {
				visited[issue.ID] = true
				err = follow(issue, longer)
			}
		}
		if from.ID != r.issue.ID && github.Refused(err) {
			return nil // it is in a repository that the App cannot read
		}
		return err
	}
	r.Blockers = &engine.Blockers{}
	if err := follow(r.issue, []string{r.name(r.issue)}); err != nil || len(r.Blockers.Names) > 0 {
		return err
	}
	if err := r.readAwaited(ctx); err != nil {
		return err
	}
	pulls, err := r.gh.ClosingPulls(ctx, r.issue.Number, r.app)
	for _, number := range pulls {
		r.Blockers.Doubts = append(r.Blockers.Doubts, fmt.Sprintf("Pull request #%d is open, and would close this issue.", number))
	}
	return err
}
