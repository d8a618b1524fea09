package runner

import (
	"context"
	"net/url"
	"path"
	"regexp"
	"slices"

	"github.com/storyloop/storyloop/internal/github"
	"github.com/storyloop/storyloop/internal/markdown"
)

// labelledImages returns addresses that work for the pictures in the story's
// text. GitHub gives them only for the issue as it is now, so after an edit
// that the story has not taken in, it keeps those that the story's text shows too.
func (j *job) labelledImages(ctx context.Context, gh *github.Repo) ([]string, error) {
	issue := j.story.Issue
	now, err := gh.Rendered(ctx, issue.Number)
	sources := markdown.Images(now.HTML)
	if err != nil || j.visible(now.Body) == issue.Body {
		return sources, err
	}
	shown := map[string]bool{}
	for _, address := range markdown.Embedded(issue.Body) {
		shown[uploadID(address)] = true
	}
	delete(shown, "")
	return slices.DeleteFunc(sources, func(address string) bool { return !shown[uploadID(address)] }), nil
}

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// uploadID is what an attachment's signed address shares with its plain one.
func uploadID(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return uuid.FindString(path.Base(u.Path))
}
