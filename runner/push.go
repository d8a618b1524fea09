package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/github"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/internal/workspace"
)

// branches is where the base and the story's branch are on GitHub; "" if gone.
type branches struct {
	origin
	base, tip string
}

// pull fetches both branches, and takes in what people have pushed to the story's.
func (j *job) pull(ctx context.Context, from origin) (branches, error) {
	w := j.story.Work
	commits, err := j.ws.Fetch(ctx, from.remote, w.Base, j.story.Branch())
	if err != nil {
		return branches{}, err
	}
	b := branches{from, commits[0], commits[1]}
	was := w
	if w, err = j.catchUp(ctx, w, b.tip, cmp.Or(b.base, w.Baseline)); err != nil || w.Head == was.Head && w.Tip == was.Tip {
		return b, err
	}
	return b, j.checkpoint(ctx, w, only(func(s *engine.Story) {
		if w.Tip != was.Tip {
			s.Record(engine.Entry{Kind: "branch-merged", Commit: w.Tip})
		}
	}))
}

// push puts Head on the story's branch, if nothing in it forbids that.
//
// Head was stored under the lease before now, and a push is never forced. So a
// machine that wakes from a pause here can only repeat the push that its
// successor makes.
func (j *job) push(ctx context.Context, b branches) error {
	w := j.story.Work
	if b.tip == w.Head {
		return nil
	}
	if err := j.screen(ctx, b.base); err != nil {
		return err
	}
	sign, err := b.WantsSignatures(ctx, w.Base)
	if err != nil {
		return err
	}
	if err := j.mayGoOn(ctx); err != nil {
		return err
	}
	if sign && w.Head != w.Tip {
		return j.pushSigned(ctx, b)
	}
	err = j.ws.Push(ctx, b.remote, w.Head, j.story.Branch())
	refused, ok := errors.AsType[*workspace.RemoteError](err)
	switch {
	case ok && refused.WantsSignature():
		return j.pushSigned(ctx, b)
	case ok && refused.Rejected():
		return pushRefused(err)
	default:
		return err
	}
}

// mayGoOn checks, just before a write to GitHub, that the story is still ours
// and still wanted.
func (j *job) mayGoOn(ctx context.Context) error {
	if err := j.decide(ctx, func(*engine.Story) {}); err != nil || !j.story.Interrupted() {
		return err
	}
	return errInterrupted
}

func pushRefused(err error) error {
	return &halt{Cause: engine.PushRefused, Reason: "GitHub refused the push.", Evidence: err.Error()}
}

// pushSigned makes the same commit through the API, where GitHub signs it.
func (j *job) pushSigned(ctx context.Context, b branches) error {
	w := j.story.Work
	commit, err := j.remake(ctx, b.Repo)
	if err == nil {
		if err = j.mayGoOn(ctx); err == nil {
			err = b.SetBranch(ctx, j.story.Branch(), commit, b.tip != "")
		}
	}
	if github.Refused(err) && !github.Refused(err, http.StatusMovedPermanently) { // after a rename it is tried again
		return pushRefused(err)
	} else if err != nil {
		return err
	}
	if err := j.ws.FetchCommit(ctx, b.remote, commit); err != nil {
		return err
	}
	w.Head = commit
	return j.checkpoint(ctx, w, func(*store.Tx, *store.Story) error { return nil })
}

func (j *job) remake(ctx context.Context, gh *github.Repo) (string, error) {
	w := j.story.Work
	parents, err := j.parents(ctx, w)
	if err != nil {
		return "", err
	}
	// Against the last parent, a merge uploads the story's change and not the base's.
	from, err := j.ws.Tree(ctx, parents[len(parents)-1])
	if err != nil {
		return "", err
	}
	changes, err := j.ws.Changes(ctx, from, w.Tree)
	if err != nil {
		return "", err
	}
	var entries []github.TreeEntry
	for _, change := range changes {
		entry := github.TreeEntry{Path: change.Path, Mode: change.Mode, Type: "blob", SHA: &change.Object}
		switch change.Mode {
		case workspace.ModeAbsent:
			entry.Mode, entry.SHA = "100644", nil
		case workspace.ModeSubmodule:
			entry.Type = "commit"
		default:
			content, err := j.ws.Blob(ctx, change.Object)
			if err == nil {
				err = gh.CreateBlob(ctx, content)
			}
			if err != nil {
				return "", err
			}
		}
		entries = append(entries, entry)
	}
	tree, err := gh.CreateTree(ctx, from, entries)
	if err != nil {
		return "", err
	}
	if tree != w.Tree {
		return "", fmt.Errorf("GitHub made the tree %s, not the checked tree %s", tree, w.Tree)
	}
	return gh.CreateCommit(ctx, j.message(), tree, parents)
}
