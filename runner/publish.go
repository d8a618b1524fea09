package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/github"
	"github.com/storyloop/storyloop/internal/markdown"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/templates"
)

// publish pushes the checked commit and opens or updates the pull request.
// After a crash at any point it finds what it had done, and does the rest.
func (j *job) publish(ctx context.Context) error {
	if round := j.story.Round; round != nil && round.Unchanged && j.story.Pull.Number != 0 {
		return j.answerOnly(ctx)
	}
	from, err := j.origin(ctx)
	if err != nil {
		return err
	}
	pull, err := j.findPull(ctx, from.Repo)
	if err != nil {
		return err
	}
	b, err := j.pull(ctx, from)
	if err != nil {
		return err
	}
	ready := false
	err = j.decide(ctx, func(s *engine.Story) {
		if b.base == "" { // it was renamed
			s.Phase, s.Then = engine.Prepare, engine.Publish
			return
		}
		ready = s.MayPublish()
	})
	if err != nil || !ready {
		return err
	}
	if w := j.story.Work; w.Head == w.Baseline {
		// All that is left is for a person to do, but a pull request needs a commit.
		if w.Head, err = j.newCommit(ctx, w.Tree, []string{w.Baseline}); err != nil {
			return err
		}
		return j.checkpoint(ctx, w, only(func(*engine.Story) {}))
	}
	if err := j.push(ctx, b); err != nil {
		return err
	}
	if err := j.commit(ctx, j.withCheckRun(func(s *engine.Story) bool { s.Pushed(); return true })); err != nil {
		return err
	}
	if j.story.Interrupted() {
		return errInterrupted
	}
	published, err := j.writePull(ctx, from.Repo, pull)
	if github.Refused(err) && !strings.Contains(err.Error(), "already exists") { // the next try finds that one
		return &halt{Cause: engine.Environment, Reason: "GitHub refused the pull request.", Evidence: err.Error()}
	} else if err != nil {
		return err
	}
	return j.commit(ctx, j.published(published))
}

// answerOnly ends a round that changed nothing, dropping its edits to the spec.
func (j *job) answerOnly(ctx context.Context) error {
	w := j.story.Work
	tree, err := j.ws.Tree(ctx, w.Tip)
	if err != nil {
		return err
	}
	if w, err = j.record(ctx, w, tree); err != nil {
		return err
	}
	return j.checkpoint(ctx, w, j.published(j.story.Pull))
}

// findPull returns the story's pull request; its Number is zero if there is none.
func (j *job) findPull(ctx context.Context, gh *github.Repo) (github.Pull, error) {
	if j.story.Pull.Number == 0 {
		found, err := gh.OpenPulls(ctx, j.story.Branch())
		if err != nil || len(found) == 0 {
			return github.Pull{}, err
		}
		return found[0], nil
	}
	pull, err := gh.Pull(ctx, j.story.Pull.Number)
	if err != nil || pull.State == "open" {
		return pull, err
	}
	return pull, errors.Join(errInterrupted, j.commit(ctx, func(tx *store.Tx, s *store.Story) error { return j.pullEnded(tx, s, pull) }))
}

// Our part of a pull request's body lies between these. The rest is people's.
const (
	bodyStart = "<!-- storyloop:start -->"
	bodyEnd   = "<!-- storyloop:end -->"
)

// writePull opens the pull request, or brings our part of it up to date.
func (j *job) writePull(ctx context.Context, gh *github.Repo, pull github.Pull) (engine.Pull, error) {
	const limit, leastRoom = 65_000, 2000
	s := j.story
	draft := len(s.Caveats()) > 0
	before, after, ours := "", "", true
	if pull.Number != 0 {
		var rest string
		before, rest, _ = strings.Cut(pull.Body, bodyStart)
		end := strings.LastIndex(rest, bodyEnd)
		if ours = end >= 0; ours {
			after = rest[end+len(bodyEnd):]
		}
	} else if s.Project.PullTemplate != "" && s.Report.Description == "" {
		after = "\n\n" + s.Project.PullTemplate // left for a person to fill in
	}
	room := limit - len(before) - len(after)
	body := before + bodyStart + "\n" + j.Secrets.String(templates.PullBody(j.view(s), max(room, leastRoom))) + "\n" + bodyEnd + after
	if pull.Number == 0 {
		title := markdown.Title(j.Secrets.String(s.Issue.Title), 200)
		made, err := gh.CreatePull(ctx, github.NewPull{Title: title, Body: body, Head: s.Branch(), Base: s.Work.Base, Draft: draft})
		return engine.Pull{Number: made.Number, URL: made.HTMLURL, Draft: draft}, err
	}
	if ours && room >= leastRoom && body != pull.Body {
		if err := gh.EditPull(ctx, pull.Number, body); err != nil {
			return s.Pull, err
		}
	}
	// Only a change in our caveats moves it, so that a person's own choice stands.
	if draft != s.Pull.Draft && draft != pull.Draft {
		if err := gh.SetDraft(ctx, pull, draft); err != nil && !github.Refused(err) {
			return s.Pull, err
		}
	}
	return engine.Pull{Number: pull.Number, URL: pull.HTMLURL, Draft: draft}, nil
}

// published ends the first pass or the round, and answers the round's feedback.
func (j *job) published(pull engine.Pull) change {
	return func(tx *store.Tx, s *store.Story) error {
		var effects []store.Effect
		if round := s.Round; round != nil {
			key := fmt.Sprintf("round:%d:%d", s.Issue.Number, round.Number)
			for _, thread := range round.Threads() {
				effects = append(effects, store.Effect{Key: fmt.Sprintf("%s:%d", key, thread), Kind: store.PostReply,
					Number: pull.Number, Thread: thread, Body: templates.ThreadReply(j.view(s), thread)})
			}
			// Where threads hold all the feedback, their replies say it all.
			if round.Has(engine.Instruction, engine.RedCI) || round.Pushed && round.Has(engine.Conflict) {
				effects = append(effects, comment(key, pull.Number, templates.RoundEnd(j.view(s))))
			}
		}
		s.Published(pull)
		// Reviews and check results may have come before we knew the pull request as ours.
		return errors.Join(enqueue(tx, s, effects...), tx.Schedule(SyncIssue(s.Repo.ID, s.Issue.Number), s.Now))
	}
}

// withCheckRun makes a decision and, if that returns true, publishes the
// evidence for the commit at the branch's tip.
func (j *job) withCheckRun(decide func(*engine.Story) bool) change {
	return func(tx *store.Tx, s *store.Story) error {
		if !decide(&s.Story) {
			return nil
		}
		run := templates.Check(j.view(s))
		return enqueue(tx, s, store.Effect{
			Key:  fmt.Sprintf("check:%d:%s:%s:%d", s.Issue.Number, s.Work.Tip, run.Conclusion, s.Rounds),
			Kind: store.PostCheck, Commit: s.Work.Tip, Conclusion: run.Conclusion, Title: run.Title, Body: run.Summary,
		})
	}
}
