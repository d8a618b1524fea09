package handlers

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/storyloop/storyloop/runner"
)

// Admin serves the operator's address. All of it needs the admin token,
// except setup, which has its own key.
type Admin struct {
	*runner.Runner
	Setup *Setup
	Log   zerolog.Logger
}

// Routes returns the router.
func (a *Admin) Routes() http.Handler {
	r := chi.NewRouter()
	r.Use(http.NewCrossOriginProtection().Handler, private)
	r.Get("/setup", a.setupPage)
	r.Get("/setup/callback", a.setupCallback)
	r.Group(func(r chi.Router) {
		r.Use(a.needBearer)
		r.Get("/api/stories", a.listStories)
		r.Get("/api/stories/{owner}/{repo}/{number}", a.getStory)
		r.Method(http.MethodGet, "/metrics", promhttp.HandlerFor(a.Metrics, promhttp.HandlerOpts{}))
	})
	r.Get("/setup/done", a.setupDone)
	return r
}

// private keeps pages out of frames and caches, and links' keys out of referrers.
func private(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (a *Admin) needBearer(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") || !same(token, a.Config.AdminToken) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, http.StatusUnauthorized, "send the admin token as Authorization: Bearer TOKEN")
			return
		}
		next.ServeHTTP(w, r)
	})
}

const cookieName = "storyloop"

// cookieValue stands for the token without being it, and changes when it does.
func (a *Admin) cookieValue() string {
	sum := sha256.Sum256([]byte("cookie:" + a.Config.AdminToken))
	return hex.EncodeToString(sum[:])
}

func (a *Admin) signIn(w http.ResponseWriter, r *http.Request) {
	const month = 30 * 24 * 60 * 60
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: a.cookieValue(), Path: "/", MaxAge: month,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: isHTTPS(r)})
}

func isHTTPS(r *http.Request) bool { return r.Header.Get("X-Forwarded-Proto") == "https" }
