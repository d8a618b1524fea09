package runner

import (
	"cmp"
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
	p.Skill, p.Artifacts, p.Board = found.Skill, "", found.Board
	p.Row, p.StoryID, p.Guidance, p.PlanFirst = "", "", "", false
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
		if id := board.Reference("", note.Text); id != "" && note.Round == 0 {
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
	if p.StoryID != "" {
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
	if p.Skill != "" {
		return "", nil
	}
	return ownSpec(p, j.story.Issue), nil
}

// ownSpec is the path of a spec that the service names.
func ownSpec(p engine.Project, issue engine.Issue) string {
	name := fmt.Sprintf("spec-issue-%d.md", issue.Number)
	if p.Row != "" {
		name = "spec-" + strings.ReplaceAll(p.Row, "/", "-") + ".md"
	} else if p.StoryID != "" {
		name = fmt.Sprintf("%s-issue-%d.md", p.StoryID, issue.Number)
	}
	return path.Join(cmp.Or(specFolder(p), workspace.Ours), name)
}

// resolve follows the links that a commit has along each path. Git knows a
// file only by its real name, so under any other an edit to the spec or the
// board would count as work, or replace the link.
func (j *job) resolve(ctx context.Context, commit string, names ...*string) error {
	const mostLinks, modeLink = 16, "120000"
	if !slices.ContainsFunc(names, func(name *string) bool { return *name != "" }) {
		return nil
	}
	entries, err := j.ws.List(ctx, commit)
	if err != nil {
		return err
	}
	links := slices.DeleteFunc(entries, func(e workspace.Entry) bool { return e.Mode != modeLink })
	for _, name := range names {
		for given, followed := *name, 0; ; followed++ {
			i := slices.IndexFunc(links, func(e workspace.Entry) bool { return strings.HasPrefix(*name+"/", e.Path+"/") })
			if i < 0 {
				break
			}
			target, err := j.ws.Blob(ctx, links[i].Object)
			if err != nil {
				return err
			}
			*name = path.Join(path.Dir(links[i].Path), string(target), strings.TrimPrefix(*name, links[i].Path))
			if path.IsAbs(string(target)) || !fs.ValidPath(*name) || followed == mostLinks {
				return badProject(fmt.Sprintf("The path %s goes through the link %s, which does not lead to a place in the repository.", given, links[i].Path), nil)
			}
		}
	}
	return nil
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
