package runner

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/storyloop/storyloop/internal/bmad"
	"github.com/storyloop/storyloop/internal/board"
	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/markdown"
	"github.com/storyloop/storyloop/internal/policy"
	"github.com/storyloop/storyloop/internal/workspace"
)

func badProject(reason string, err error) error {
	h := &halt{Cause: engine.BadProject, Reason: reason}
	if err != nil {
		h.Evidence = err.Error()
	}
	return h
}

// readProject works out from the base's files how the story is to be run.
func (j *job) readProject(files fs.FS, rules policy.Policy) (engine.Project, error) {
	p := j.story.Project
	p.Policy, p.PullTemplate = rules, pullTemplate(files)
	for _, review := range []bool{false, true} {
		if name, _ := rules.AgentFor(review); name != "" && j.Agents[name] == nil {
			known := strings.Join(slices.Sorted(maps.Keys(j.Agents)), ", ")
			return p, badProject(fmt.Sprintf("The policy names the agent %q, but this service has only: %s.", name, known), nil)
		}
	}
	if j.story.Work.Spec != "" {
		return p, nil // the method and the row stay as the story began
	}
	found, err := bmad.Load(files)
	if err != nil {
		return p, badProject("The BMAD config cannot be used.", err)
	}
	p.Skill, p.Artifacts, p.Board, p.Row, p.StoryID = found.Skill, "", found.Board, "", ""
	switch {
	case rules.Dev.Method == policy.MethodBuiltin:
		p.Skill = ""
	case rules.Dev.Method == policy.MethodBMAD && p.Skill == "":
		return p, badProject(`The policy sets dev.method = "bmad", but the base branch has no bmad-build-auto skill.`, nil)
	}
	if found.Configured || found.Board != "" || p.Skill != "" {
		p.Artifacts = found.Artifacts
	}
	return p, tie(files, &p, reference(j.story.Issue))
}

// reference is the story id that the issue gives, or that a later comment corrects it to.
func reference(issue engine.Issue) string {
	for _, note := range slices.Backward(issue.Notes) {
		if id := board.Reference("", note.Text); id != "" {
			return id
		}
	}
	return board.Reference(issue.Title, issue.Body)
}

// tie finds the board row, or the entry in stories.yaml, that id names.
func tie(files fs.FS, p *engine.Project, id string) error {
	const fix = " Correct the issue, or reply with a line such as \"Story: 2-6\"."
	switch {
	case id != "" && p.Policy.Stories.Source == policy.SourceStories:
		data, err := fs.ReadFile(files, path.Join(p.Policy.Stories.SpecFolder, "stories.yaml"))
		if err != nil {
			return badProject("The list of stories cannot be read.", err)
		}
		entry, err := bmad.FindEntry(data, id)
		if err != nil {
			return badProject("The issue does not name one story of stories.yaml."+fix, err)
		}
		p.StoryID, p.PlanFirst, p.Guidance = entry.ID, entry.SpecCheckpoint, strings.TrimSpace(entry.InvokeDevWith)
		if p.Skill == "" { // the skill reads the entry itself
			p.Guidance = strings.TrimSpace(entry.Title + "\n\n" + entry.Description + "\n\n" + p.Guidance)
		}
	case id != "" && p.Board != "":
		data, err := fs.ReadFile(files, p.Board)
		if err != nil {
			return err
		}
		rows, err := board.Parse(data)
		if err != nil {
			return badProject(fmt.Sprintf("The board %s cannot be read.", p.Board), err)
		}
		if p.Row, err = rows.Find(id); err == nil {
			_, err = rows.Status(p.Row)
		}
		if err != nil {
			return badProject("The issue does not name one row of the board."+fix, err)
		}
	}
	return nil
}

// specFolder is where the BMAD skill would put the story's spec.
func specFolder(p engine.Project) string {
	if p.StoryID != "" {
		return path.Join(p.Policy.Stories.SpecFolder, "stories")
	}
	return p.Artifacts
}

// mayBeSpec reports whether a file in the spec folder could be the story's spec.
func mayBeSpec(p engine.Project, name string) bool {
	return path.Ext(name) == ".md" && (p.StoryID == "" || strings.HasPrefix(name, path.Join(specFolder(p), p.StoryID+"-")))
}

// placeSpec returns the spec's path, or "" if the skill is yet to name it.
func (j *job) placeSpec(ctx context.Context, p engine.Project, head string) (string, error) {
	name := fmt.Sprintf("spec-issue-%d.md", j.story.Issue.Number)
	if p.Row != "" {
		name = "spec-" + strings.ReplaceAll(p.Row, "/", "-") + ".md"
	}
	if p.StoryID != "" {
		name = fmt.Sprintf("%s-issue-%d.md", p.StoryID, j.story.Issue.Number)
		entries, err := j.ws.List(ctx, head, specFolder(p))
		if err != nil {
			return "", err
		}
		entries = slices.DeleteFunc(entries, func(e workspace.Entry) bool { return !mayBeSpec(p, e.Path) })
		if len(entries) > 1 {
			return "", badProject(fmt.Sprintf("Story %s has more than one spec: %s and %s.", p.StoryID, entries[0].Path, entries[1].Path), nil)
		}
		if len(entries) == 1 {
			return entries[0].Path, nil
		}
	}
	switch {
	case p.Skill != "":
		return "", nil
	case specFolder(p) != "":
		return path.Join(specFolder(p), name), nil
	default:
		return path.Join(workspace.Ours, name), nil
	}
}

// pullTemplate returns the repository's pull request template, if it has one.
func pullTemplate(files fs.FS) string {
	for _, dir := range []string{".github", ".", "docs"} {
		for _, name := range []string{"pull_request_template.md", "PULL_REQUEST_TEMPLATE.md", "PULL_REQUEST_TEMPLATE", "pull_request_template.txt"} {
			if data, err := fs.ReadFile(files, path.Join(dir, name)); err == nil {
				return markdown.Head(strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF")), 16<<10)
			}
		}
	}
	return ""
}

// checksFor returns the policy's setup and commands or, for each that it
// leaves out, the inferred ones.
func checksFor(p engine.Project, inferred []policy.Check) (setup, commands []string) {
	for _, check := range inferred {
		if check.Setup != "" {
			setup = append(setup, check.Setup)
		}
		if !slices.Contains(p.Dropped, check.Command) {
			commands = append(commands, check.Command)
		}
	}
	if len(p.Policy.Verify.Setup) > 0 {
		setup = p.Policy.Verify.Setup
	}
	if len(p.Policy.Verify.Commands) > 0 {
		commands = p.Policy.Verify.Commands
	}
	return setup, commands
}
