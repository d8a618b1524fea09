package runner

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/github"
	"github.com/storyloop/storyloop/internal/markdown"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/internal/workspace"
)

// origin is the story's repository on GitHub, ready for calls and for git.
type origin struct {
	*github.Repo
	info   github.Repository
	remote workspace.Remote
}

func (j *job) origin(ctx context.Context) (origin, error) {
	gh, info, err := j.locate(ctx, j.story.Repo)
	if err != nil {
		return origin{}, err
	}
	if info.Archived {
		return origin{}, cmp.Or(j.decide(ctx, func(s *engine.Story) { s.Stop(archived) }), errInterrupted)
	}
	token, err := gh.GitToken(ctx)
	return origin{gh, info, workspace.Remote{URL: info.CloneURL, Token: token}}, err
}

// restore brings the story's commits onto this machine from its checkpoint.
func (j *job) restore(ctx context.Context) error {
	w := j.story.Work
	if j.restored || w.Head == "" || j.ws.Has(ctx, w.Head, w.Baseline) {
		j.restored = true
		return nil
	}
	from, err := j.origin(ctx)
	if err != nil {
		return err
	}
	if err := j.ws.FetchCommit(ctx, from.remote, w.Baseline); err != nil {
		return err
	}
	bundle, err := j.Store.Bundle(ctx, j.story.ID)
	if err == nil && len(bundle) > 0 {
		_, err = j.ws.Unbundle(ctx, bytes.NewReader(bundle))
	}
	j.restored = err == nil
	return err
}

// checkpoint stores new work, and the change that goes with it, in one step.
func (j *job) checkpoint(ctx context.Context, w engine.Work, fn change) (err error) {
	var bundle []byte
	if old := j.story.Work; w.Head != old.Head || w.Baseline != old.Baseline {
		if bundle, err = j.ws.Bundle(ctx, w.Head, w.Baseline); err != nil {
			return err
		}
	}
	return j.commit(ctx, func(tx *store.Tx, s *store.Story) error {
		if bundle != nil {
			if err := tx.SaveBundle(s.ID, bundle); err != nil {
				return err
			}
		}
		s.Work = w
		return fn(tx, s)
	})
}

// only makes a change of a decision that stores nothing else.
func only(fn func(*engine.Story)) change {
	return func(_ *store.Tx, s *store.Story) error {
		fn(&s.Story)
		return nil
	}
}

// parents are those of the next commit on the story's branch.
func (j *job) parents(ctx context.Context, w engine.Work) ([]string, error) {
	onto := cmp.Or(w.Tip, w.Baseline)
	if merged, err := j.ws.Contains(ctx, onto, w.Baseline); err != nil || merged {
		return []string{onto}, err
	}
	return []string{onto, w.Baseline}, nil
}

func (j *job) message() string {
	s := j.story
	subject := markdown.Title(s.Issue.Title, 72)
	if s.Round != nil {
		subject = markdown.Title("Revise: "+s.Issue.Title, 72)
	}
	return fmt.Sprintf("%s\n\nFor #%d.\n", j.Secrets.String(subject), s.Issue.Number)
}

// record makes tree the story's work: one commit on top of its branch, or
// none if the branch has that tree already.
func (j *job) record(ctx context.Context, w engine.Work, tree string) (engine.Work, error) {
	parents, err := j.parents(ctx, w)
	if err != nil {
		return w, err
	}
	below, err := j.ws.Tree(ctx, parents[0])
	if err != nil {
		return w, err
	}
	w.Head, w.Tree = parents[0], tree
	if len(parents) > 1 || below != tree {
		w.Head, err = j.newCommit(ctx, tree, parents)
	}
	return w, err
}

func (j *job) newCommit(ctx context.Context, tree string, parents []string) (string, error) {
	app, err := j.app.Info(ctx)
	if err != nil {
		return "", err
	}
	web, err := url.Parse(github.WebURL(j.Config.GitHub.APIURL))
	if err != nil {
		return "", err
	}
	return j.ws.Commit(ctx, tree, parents, j.message(), workspace.Author{Name: app.Login(), Email: app.Login() + "@users.noreply." + web.Hostname()})
}
