package runner

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/policy"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/internal/workspace"
)

// prepare starts a story, and takes it up again after a reply or for a round:
// it reads the base as it is now, and brings the work up to date with GitHub.
func (j *job) prepare(ctx context.Context) error {
	from, err := j.origin(ctx)
	if err != nil {
		return err
	}
	base, err := j.findBase(ctx, from)
	if err != nil {
		return err
	}
	files, err := j.ws.Files(ctx, base.commit)
	if err != nil {
		return err
	}
	defer files.Close()
	project, err := j.readProject(files, base.policy)
	if err != nil {
		return err
	}
	if err := j.resolve(ctx, base.commit, &project.Artifacts, &project.Board, &project.Policy.Stories.SpecFolder); err != nil {
		return err
	}
	w, merged, err := j.refresh(ctx, base)
	if err != nil {
		return err
	}
	if w.Spec == "" {
		if w.Spec, err = j.placeSpec(ctx, project, w.Head); err != nil {
			return err
		}
	}
	images, err := j.fetchImages(ctx, from, &w)
	if err != nil {
		return err
	}
	inferred := policy.Infer(files)
	project.Setup, project.Commands = checksFor(project, inferred)
	err = j.checkpoint(ctx, w, func(tx *store.Tx, s *store.Story) error {
		s.Project = project
		if s.Round != nil {
			s.Round.From, s.Round.Merged = cmp.Or(s.Round.From, w.Head), s.Round.Merged || merged
		}
		return saveFiles(tx, s.ID, images)
	})
	if err != nil {
		return err
	}
	if err := j.tryBase(ctx, inferred); err != nil {
		return err
	}
	return j.decide(ctx, (*engine.Story).Prepared)
}

func saveFiles(tx *store.Tx, story int64, files map[string][]byte) error {
	for name, data := range files {
		if err := tx.SaveFile(story, name, data); err != nil {
			return err
		}
	}
	return nil
}

// base is the branch that the pull request goes into, as it is now.
type base struct {
	branch, commit string
	policy         policy.Policy
	tip            string // the story's branch, fetched along with it
}

// findBase starts from the default branch, whose policy may name another.
// Once the pull request is open, its base is the one that counts.
func (j *job) findBase(ctx context.Context, from origin) (base, error) {
	b := base{policy: policy.Default()}
	if err := j.moveTo(ctx, from, &b, from.info.DefaultBranch); err != nil {
		return b, err
	}
	target := b.policy.SCM.TargetBranch
	if number := j.story.Pull.Number; number != 0 {
		pull, err := from.Pull(ctx, number)
		if err != nil {
			return b, err
		}
		target = pull.Base.Ref
	}
	if target == "" || target == b.branch {
		return b, nil
	}
	return b, j.moveTo(ctx, from, &b, target)
}

// moveTo fetches a branch, and takes its policy if it has one.
func (j *job) moveTo(ctx context.Context, from origin, b *base, branch string) error {
	commits, err := j.ws.Fetch(ctx, from.remote, branch, j.story.Branch())
	if err != nil {
		return err
	}
	if b.branch, b.commit, b.tip = branch, commits[0], commits[1]; b.commit == "" {
		return &halt{Cause: engine.BadProject, Reason: fmt.Sprintf("There is nothing to start from: the branch %q does not exist, or the repository is empty.", branch)}
	}
	files, err := j.ws.Files(ctx, b.commit)
	if err != nil {
		return err
	}
	defer files.Close()
	found, file, err := policy.Load(files)
	if err != nil {
		return &halt{Cause: engine.BadProject, Reason: "The policy file cannot be used.", Evidence: err.Error()}
	}
	if file != "" {
		b.policy = found
	}
	return nil
}

// refresh returns the story's work with people's commits taken in and, where
// that is due, the base merged.
func (j *job) refresh(ctx context.Context, b base) (w engine.Work, merged bool, err error) {
	s := j.story
	w = s.Work
	w.Base = b.branch
	if w.Unsaved {
		return w, false, nil // the checkout must stay in step with Head
	}
	if w.Head == w.Baseline && w.Tip == "" {
		w.Baseline, w.Head = b.commit, b.commit
		if w.Tree, err = j.ws.Tree(ctx, b.commit); err != nil {
			return w, false, err
		}
	}
	if w, err = j.catchUp(ctx, w, b.tip, b.commit); err != nil {
		return w, false, err
	}
	before, conflicted := w.Baseline, s.Round != nil && s.Round.Has(engine.Conflict)
	if w.MergeBase || conflicted {
		w, err = j.mergeBase(ctx, w, b.commit, conflicted)
	}
	return w, w.Baseline != before, err
}

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// fetchImages downloads the pictures attached to the issue, and lists them in w.
func (j *job) fetchImages(ctx context.Context, from origin, w *engine.Work) (map[string][]byte, error) {
	const most = 20
	issue := j.story.Issue
	if w.ImagesOf == digest(issue.Body) || !strings.Contains(issue.Body, "://") {
		return nil, nil
	}
	sources, err := j.labelledImages(ctx, from.Repo)
	if err != nil {
		return nil, err
	}
	images := map[string][]byte{}
	w.Images, w.ImagesOf = nil, digest(issue.Body)
	for _, source := range sources {
		u, err := url.Parse(source)
		if err != nil || len(images) == most {
			continue
		}
		data, err := from.Attachment(ctx, source)
		kind := http.DetectContentType(data)
		if err != nil || !slices.Contains(imageTypes, kind) {
			zerolog.Ctx(ctx).Warn().Err(err).Str("repo", from.info.FullName).Int("issue", issue.Number).Str("host", u.Host).Msg("an image was left out")
			continue
		}
		name := fmt.Sprintf("%s/image-%d.%s", workspace.Ours, len(images)+1, path.Base(kind))
		images[name], w.Images = data, append(w.Images, name)
	}
	return images, ctx.Err()
}
