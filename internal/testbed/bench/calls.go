package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/storyloop/storyloop/internal/testbed/githubtest"
	st "github.com/storyloop/storyloop/internal/testbed/servicetest"
)

func calls(dir string) []row {
	// Each phase is long enough to get its own edit of the status comment.
	r := newRig(dir)
	defer r.close()
	repo := r.repo("widgets", "[verify]\ncommands = ['sleep 5']\n")
	r.start("sleep 5"+finish, "STORYLOOP_POLL_INTERVAL=500ms")
	until("the labels exist", func() bool { return len(repo.Labels()) == 2 })
	since := func(from int, keep func(githubtest.Request) bool) int {
		return len(slices.DeleteFunc(r.gh.Requests()[from:], func(q githubtest.Request) bool { return !keep(q) }))
	}
	from := len(r.gh.Requests())
	issue := repo.OpenIssue("maintainer", "Add a greeting", "Say hello.", "storyloop")
	r.awaitPull(repo, issue)
	time.Sleep(6 * time.Second)
	writes := since(from, func(q githubtest.Request) bool { return q.Write })

	from = len(r.gh.Requests())
	time.Sleep(5 * time.Second)
	r.Kill()
	all := since(from, func(githubtest.Request) bool { return true })
	free := since(from, func(q githubtest.Request) bool { return q.Status == http.StatusNotModified })
	return []row{
		{"Writes to GitHub for a story with no question", fmt.Sprint(writes), "", "at most 12", writes <= 12},
		{"Calls answered 304 while polling an idle repository", fmt.Sprintf("%d of %d", free, all), "", "all", free == all && all > 0},
	}
}

// burst labels 100 issues at once. An instant agent makes them write as fast as stories can.
func burst(dir string) []row {
	r := newRig(dir).start(finish)
	defer r.close()
	repo := r.repo("widgets", st.Checks)
	var issues []*githubtest.Issue
	for range 100 {
		issues = append(issues, repo.OpenIssue("maintainer", "Add a greeting", "Say hello.", "storyloop"))
	}
	for _, issue := range issues {
		r.awaitPull(repo, issue)
	}
	requests := func(keep func(githubtest.Request) bool) (at []time.Time) {
		for _, q := range r.gh.Requests() {
			if q.Write && !q.Git && keep(q) {
				at = append(at, q.Time)
			}
		}
		return slices.SortedFunc(slices.Values(at), time.Time.Compare)
	}
	posts := func(path string) []time.Time {
		return requests(func(q githubtest.Request) bool { return q.Method == http.MethodPost && strings.HasSuffix(q.Path, path) })
	}
	until("every check run is posted", func() bool { time.Sleep(time.Second); return len(posts("/check-runs")) == len(issues) })

	// Check runs go out in the order of their pull requests.
	var longest time.Duration
	checks := posts("/check-runs")
	for i, opened := range posts("/pulls") {
		longest = max(longest, checks[i].Sub(opened))
	}
	writes, most := requests(func(githubtest.Request) bool { return true }), 0
	for i, from := range writes {
		end, _ := slices.BinarySearchFunc(writes, from.Add(time.Minute), time.Time.Compare)
		most = max(most, end-i)
	}
	return []row{
		{"100 labels at once: longest wait of a pull request for its check run", ms(longest), "", "under a minute", longest < time.Minute},
		{"100 labels at once: most writes in a minute", fmt.Sprint(most), fmt.Sprintf("%d writes in all", len(writes)), "at most 80", most <= 80},
	}
}
