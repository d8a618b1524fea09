package githubtest_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-github/v60/github"

	"github.com/storyloop/storyloop/internal/testbed/githubtest"
)

func TestGitClonesPushesAndFetchesBySHA(t *testing.T) {
	w := newWorld(t)
	w.repo.Commit("main", "Add odd files", githubtest.Files{
		"a.txt": githubtest.Deleted, "run": githubtest.Executable("#!/bin/sh\n"), "link": githubtest.Symlink("run"),
		"sub": githubtest.Gitlink(strings.Repeat("1", 40)), "z \"é\"": "",
	})
	c := w.clone()
	w.equal(must(c.git("ls-tree", "--format=%(objectmode)", "HEAD")), "120000\n100755\n160000\n100644")
	w.equal(w.repo.Paths("main"), []string{"link", "run", "sub", "z \"é\""})

	big := make([]byte, 3<<20) // past http.postBuffer, so sent in chunks
	_, _ = rand.Read(big)
	c.commit("big", string(big))
	must(c.git("push", "origin", "HEAD:refs/heads/story/1"))
	content, _ := w.repo.File("story/1", "big")
	w.equal(content == string(big), true)
	w.equal(w.repo.Head("story/1"), must(c.git("rev-parse", "HEAD")))

	gone := w.repo.Commit("gone", "Soon unreachable", githubtest.Files{"b": "b"})
	w.repo.DeleteBranch("gone")
	w.repo.Rename("gadgets")
	w.repo.RenameDefaultBranch("trunk")
	must(c.git("fetch", "origin", gone))
	w.contains(must(c.git("ls-remote", "--symref", "origin", "HEAD")), "refs/heads/trunk")
}

func TestGitChecksTheToken(t *testing.T) {
	w := newWorld(t)
	other := w.inst.NewRepo("other", nil)
	w.token = ok(w.app.Apps.CreateInstallationToken(ctx, w.inst.ID, &github.InstallationTokenOptions{RepositoryIDs: []int64{w.repo.ID}})).GetToken()
	c := w.clone()
	c.refused("not found", "ls-remote", c.remote(other))
	w.expect(404, "GET", "/repos/acme/other", "")
	c.refused("could not read Username", "ls-remote", other.CloneURL())
	other.MakePublic()
	must(c.git("ls-remote", other.CloneURL()))
	w.gh.SetPermission("contents", "read")
	c.refused("403", "push", "origin", "HEAD:refs/heads/x")
	w.gh.ExpireTokens()
	c.refused("Authentication failed", "fetch")
}

func TestPushesAreRefusedInGitHubsWords(t *testing.T) {
	w := newWorld(t)
	c := w.clone()
	push := []string{"push", "origin", "HEAD:refs/heads/story"}
	c.commit("b", "b")
	w.repo.Commit("main", "Add CI", githubtest.Files{".github/workflows/ci.yml": "on: push\n"})
	must(c.git("pull", "--no-rebase", "--no-edit"))
	must(c.git(push...)) // a workflow that came with the base is no change of ours

	c.commit(".github/workflows/ci.yml", "on: pull_request\n")
	w.gh.SetPermission("workflows", "")
	c.refused("(refusing to allow a GitHub App to create or update workflow `.github/workflows/ci.yml` without `workflows` permission)", push...)
	w.gh.SetPermission("workflows", "write")
	w.repo.RefusePushes("Changes must be made through a pull request.")
	c.refused("GH006", push...)
	w.repo.RefusePushes("")
	must(c.git(push...))

	c.commit("c", "c")
	w.repo.RequireSignedCommits()
	c.refused("GH013", push...)
	w.repo.Archive()
	c.refused("archived", push...)
	w.expect(403, "POST", widgets+"/issues", `{"title":"x"}`)
}

func TestOnlyACommitWithNoAuthorOfItsOwnIsSigned(t *testing.T) {
	w := newWorld(t)
	w.repo.RequireSignedCommits()
	git, base := w.api.Git, w.repo.Head("main")
	blob := ok(git.CreateBlob(ctx, "acme", "widgets", &github.Blob{Content: new("aGk="), Encoding: new("base64")}))
	tree := ok(git.CreateTree(ctx, "acme", "widgets", w.repo.Git("rev-parse", "main^{tree}"), []*github.TreeEntry{
		{Path: new("dir/hi"), Mode: new("100755"), Type: new("blob"), SHA: blob.SHA},
		{Path: new("a.txt"), Mode: new("100644"), Type: new("blob")},
	}))
	commit := &github.Commit{Message: new("Say hi"), Tree: tree, Parents: []*github.Commit{{SHA: &base}}}
	signed := ok(git.CreateCommit(ctx, "acme", "widgets", commit, nil))
	commit.Author = &github.CommitAuthor{Name: new("app"), Email: new("app@example.com")}
	unsigned := ok(git.CreateCommit(ctx, "acme", "widgets", commit, nil))
	w.equal([]bool{signed.Verification.GetVerified(), unsigned.Verification.GetVerified()}, []bool{true, false})

	ref := func(sha string) string { return fmt.Sprintf(`{"ref":"refs/heads/story/1","sha":%q}`, sha) }
	w.contains(w.expect(422, "POST", widgets+"/git/refs", ref(unsigned.GetSHA())).body, "verified signatures")
	w.expect(201, "POST", widgets+"/git/refs", ref(base))
	w.expect(200, "PATCH", widgets+"/git/refs/heads/story/1", ref(signed.GetSHA()))
	w.contains(w.expect(422, "PATCH", widgets+"/git/refs/heads/story/1", ref(base)).body, "not a fast forward")
	w.equal(w.repo.Paths("story/1"), []string{"dir/hi"})
	w.equal(w.repo.Head("story/1"), signed.GetSHA())
	w.repo.Git("fsck", "--strict")

	w.inst.NewRepo("empty", nil)
	w.expect(409, "POST", "/repos/acme/empty/git/blobs", `{"content":"x"}`)
}
