package templates

import "github.com/storyloop/storyloop/internal/engine"

// Prompt is a story with the places in its checkout that the agent must know.
type Prompt struct {
	*engine.Story
	Spec        string // empty until the BMAD skill has named it
	Description string // where to fill in the pull request template, if there is one
	Replies     string // the folder for answers to review threads
}

// Text is the prompt for the session's current turn.
func (p Prompt) Text() string {
	switch {
	case p.Session.Nudge != "":
		return render("nudge.md", p)
	case p.Project.Skill != "":
		return render("bmad.md", p)
	default:
		return render(string(p.Session.Role)+".md", p)
	}
}

// Failure is the check that failed when they were last run, if any.
func (p Prompt) Failure() *engine.CheckResult {
	if p.Proof == nil {
		return nil
	}
	return p.Proof.Failure()
}
