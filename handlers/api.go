package handlers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/store"
)

// StoryDetail is the API's answer about one story.
type StoryDetail struct {
	store.Summary
	Journal []engine.Entry `json:"journal"`
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, map[string]string{"error": message})
}

func (a *Admin) apiFailed(w http.ResponseWriter, err error) {
	if errors.Is(err, store.ErrNotFound) {
		writeError(w, http.StatusNotFound, "there is no such story")
		return
	}
	a.Log.Error().Err(err).Msg("reading the database")
	writeError(w, http.StatusServiceUnavailable, "the database cannot be read")
}

// page is one page of the list of stories.
type page struct {
	Stories []store.Summary
	Filter  store.Filter
	Number  int
	More    bool
}

var errBadQuery = errors.New("bad query")

// readPage lists the stories that the query's state, repo and page ask for.
func (a *Admin) readPage(r *http.Request, size int) (p page, err error) {
	query := r.URL.Query()
	p.Filter = store.Filter{State: engine.State(query.Get("state")), Repo: query.Get("repo"), Limit: size + 1}
	if p.Filter.State != "" && !slices.Contains(engine.States(), p.Filter.State) {
		return p, fmt.Errorf("%w: state must be one of %v", errBadQuery, engine.States())
	}
	if p.Number, err = strconv.Atoi(cmp.Or(query.Get("page"), "1")); err != nil || p.Number < 1 || p.Number > 1e6 {
		return p, fmt.Errorf("%w: page must be a number from 1", errBadQuery)
	}
	p.Filter.Offset = (p.Number - 1) * size
	if p.Stories, err = a.Store.List(r.Context(), p.Filter); len(p.Stories) > size {
		p.Stories, p.More = p.Stories[:size], true
	}
	return p, err
}

func (a *Admin) listStories(w http.ResponseWriter, r *http.Request) {
	p, err := a.readPage(r, 100)
	if errors.Is(err, errBadQuery) {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	} else if err != nil {
		a.apiFailed(w, err)
		return
	}
	if query := r.URL.Query(); p.More {
		query.Set("page", strconv.Itoa(p.Number+1))
		w.Header().Set("Link", fmt.Sprintf(`</api/stories?%s>; rel="next"`, query.Encode()))
	}
	writeJSON(w, http.StatusOK, p.Stories)
}

// findStory reads the story that the path names.
func (a *Admin) findStory(r *http.Request) (*store.Story, error) {
	number, err := strconv.ParseInt(chi.URLParam(r, "number"), 10, 32)
	if err != nil {
		return nil, store.ErrNotFound
	}
	return a.Store.StoryNamed(r.Context(), chi.URLParam(r, "owner")+"/"+chi.URLParam(r, "repo"), int(number))
}

func (a *Admin) getStory(w http.ResponseWriter, r *http.Request) {
	var detail StoryDetail
	story, err := a.findStory(r)
	if err == nil {
		detail.Summary, err = a.Store.Summary(r.Context(), story.ID)
	}
	if err == nil {
		detail.Journal, err = a.Store.Journal(r.Context(), story.ID)
	}
	if err != nil {
		a.apiFailed(w, err)
		return
	}
	writeJSON(w, http.StatusOK, detail)
}
