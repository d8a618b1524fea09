package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/storyloop/storyloop/internal/panics"
	"github.com/storyloop/storyloop/internal/testbed/testtool"
)

func TestMain(m *testing.M) {
	testtool.Seed()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fakeNet stands in for DNS and the internet. It records what was asked of
// it and connects only to the test's own servers.
type fakeNet struct {
	names   map[string]string // to addresses, separated by spaces
	servers map[string]string // from the address dialled to a listener's

	mu                sync.Mutex
	resolved, dialled []string
}

func (n *fakeNet) resolve(_ context.Context, _, host string) (ips []netip.Addr, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.resolved = append(n.resolved, host)
	for _, ip := range strings.Fields(n.names[host]) {
		ips = append(ips, netip.MustParseAddr(ip))
	}
	if ips == nil {
		return nil, errors.New("no such host")
	}
	return ips, nil
}

func (n *fakeNet) dial(_ context.Context, _, addr string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dialled = append(n.dialled, addr)
	if n.servers[addr] == "" {
		return nil, errors.New("no route")
	}
	return net.Dial("tcp", n.servers[addr])
}

func (n *fakeNet) seen() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return fmt.Sprint(n.resolved, n.dialled)
}

func writeFiles(t testing.TB, dir string, files map[string]string) {
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}

// onHost returns the network of a host whose home, and /etc, hold only files.
func onHost(t testing.TB, n *fakeNet, cfg Config, files map[string]string) (*Network, error) {
	home := t.TempDir()
	writeFiles(t, home, files)
	env := []string{"HOME=" + home}
	for _, entry := range cfg.Env {
		env = append(env, strings.ReplaceAll(entry, "~", home))
	}
	cfg.Env = env
	network, err := newNetwork(cfg, home+"/etc")
	if err == nil {
		network.dial, network.resolve = n.dial, n.resolve
	}
	return network, err
}

// A client talks to a proxy as a sandbox would.
type client struct {
	*Proxy
	t      *testing.T
	server *httptest.Server
}

func newClient(t *testing.T, n *fakeNet, cfg Config, files map[string]string, rules Rules) *client {
	p, err := onHost(t, n, cfg, files)
	must(t, err)
	g := &client{Proxy: p.Open(rules), t: t}
	g.server = httptest.NewServer(g.Proxy)
	t.Cleanup(func() { g.Close(); g.server.Close() })
	return g
}

func (g *client) open(method, target string, headers ...string) (net.Conn, *bufio.Reader, *http.Response) {
	conn, err := net.Dial("tcp", g.server.Listener.Addr().String())
	must(g.t, err)
	g.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: proxy\r\n%s\r\n", method, target, strings.Join(append(headers, ""), "\r\n"))
	reader := bufio.NewReader(conn)
	resp, err := http.ReadResponse(reader, &http.Request{Method: method})
	must(g.t, err)
	return conn, reader, resp
}

// ask returns the status, then the body of a 200 and any cookie.
func (g *client) ask(method, target string, headers ...string) string {
	conn, _, resp := g.open(method, target, headers...)
	defer resp.Body.Close()
	defer conn.Close()
	var body []byte
	if resp.StatusCode == 200 && method != "CONNECT" {
		body, _ = io.ReadAll(resp.Body)
	}
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", string(body), resp.Header.Get("Set-Cookie")))
}

func serve(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

// echo answers with the credential it got, or redirects to ?to=.
func echo(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
		return
	}
	if r.Header.Get("Authorization") != "" {
		w.Header().Set("Set-Cookie", "session=1")
	}
	fmt.Fprint(w, r.Header.Get("Authorization"), r.Header.Get("X-HTTP-Method-Override"))
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestAHostThatIsNotAllowedIsNotEvenResolved(t *testing.T) {
	t.Parallel()
	n := &fakeNet{}
	g := newClient(t, n, Config{AllowHosts: []string{"ok.test", "*.cdn.test"}}, nil, Rules{})
	for _, target := range []string{"Other.Test.:443", "ok.test:22", "cdn.test:443", "evilcdn.test:443", "ok.test.evil.test:443"} {
		equal(t, target, g.ask("CONNECT", target), "403")
	}
	equal(t, "plain", g.ask("GET", "http://plain.test/"), "403")
	for _, target := range []string{"a<b>.test:443", "a..test:443", "ok.test", "ok.test:0", "[fe80::1%25eth0]:443"} {
		equal(t, target, g.ask("CONNECT", target), "400")
	}
	equal(t, "network", n.seen(), "[] []")
	equal(t, "report", fmt.Sprint(g.Close()), "{[] [cdn.test evilcdn.test ok.test.evil.test ok.test:22 other.test plain.test]}")
}

func TestPrivateAddressesAreNeverDialled(t *testing.T) {
	t.Parallel()
	for _, ip := range strings.Fields(`127.0.0.1 0.0.0.0 0.1.2.3 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255
		198.18.0.1 :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2002:a00:1::1 2001::1 203.0.113.9`) {
		n := &fakeNet{names: map[string]string{"a.wild.test": ip, "earlier.test": ip, "any.test": ip}}
		g := newClient(t, n, Config{AllowHosts: []string{"*.wild.test"}}, nil, Rules{Public: true, Hosts: []string{"earlier.test"}})
		g.own = []netip.Addr{netip.MustParseAddr("203.0.113.9")}
		for _, host := range []string{"a.wild.test", "earlier.test", "any.test", ip} {
			equal(t, ip, g.ask("CONNECT", net.JoinHostPort(host, "443")), "403")
			equal(t, ip, g.ask("GET", "http://"+net.JoinHostPort(host, "80")+"/"), "403")
		}
		if !strings.HasSuffix(n.seen(), " []") || len(g.Close().Blocked) != 4 {
			t.Errorf("%s: the network saw %s, and the report is %v", ip, n.seen(), g.Close())
		}
	}
}

func TestTheCheckedAddressIsDialledAndALaterRunMayReturnToIt(t *testing.T) {
	t.Parallel()
	n := &fakeNet{names: map[string]string{"mixed.test": "10.0.0.1 ::ffff:203.0.113.1"}, servers: map[string]string{"203.0.113.1:80": serve(t, echo)}}
	first := newClient(t, n, Config{}, nil, Rules{Public: true})
	equal(t, "public", first.ask("GET", "http://mixed.test/"), "200")
	equal(t, "network", n.seen(), "[mixed.test] [203.0.113.1:80]")
	later := newClient(t, n, Config{}, nil, Rules{Hosts: first.Close().Used})
	equal(t, "later", later.ask("GET", "http://mixed.test/"), "200")
	equal(t, "other", later.ask("GET", "http://other.test/"), "403")
}

func TestAConfiguredHostMayBePrivateOnItsPortOnly(t *testing.T) {
	t.Parallel()
	server := serve(t, echo)
	n := &fakeNet{names: map[string]string{"db.test": "10.0.0.1", "go.test": "10.0.0.1"}, servers: map[string]string{"10.0.0.1:81": server, "10.0.0.1:82": server}}
	g := newClient(t, n, Config{AllowHosts: []string{"db.test:81"}, Env: []string{"GOPROXY=http://go.test:82"}}, nil, Rules{Public: true})
	for target, want := range map[string]string{"db.test:81": "200", "db.test:82": "403", "go.test:82": "200", "go.test:81": "403", "10.0.0.1:81": "403"} {
		equal(t, target, g.ask("CONNECT", target), want)
	}
}

func TestCloseEndsTunnelsAndRefusesMore(t *testing.T) {
	t.Parallel()
	n := &fakeNet{servers: map[string]string{"10.0.0.1:80": serve(t, echo)}}
	g := newClient(t, n, Config{AllowHosts: []string{"10.0.0.1"}}, nil, Rules{})
	conn, reader, _ := g.open("CONNECT", "10.0.0.1:80") //nolint:bodyclose // the body is the tunnel
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	line, _ := reader.ReadString('\n')
	equal(t, "through the tunnel", line, "HTTP/1.1 200 OK\r\n")
	g.Close()
	_, _ = io.ReadAll(reader) // it returns only once the tunnel has ended
	equal(t, "after Close", g.ask("CONNECT", "10.0.0.1:80"), "403")
}

// A buggyConn panics when the proxy writes to it.
type buggyConn struct{ net.Conn }

func (buggyConn) Write([]byte) (int, error) { panic("boom") }

func TestAPanicInARequestsGoroutinesReachesItsHandler(t *testing.T) {
	t.Parallel()
	for request, dial := range map[string]func() net.Conn{
		"GET http://203.0.113.1/": func() net.Conn { panic("boom") },
		"CONNECT 203.0.113.1:443": func() net.Conn { conn, _ := net.Pipe(); return buggyConn{conn} },
	} {
		n, err := onHost(t, &fakeNet{}, Config{}, nil)
		must(t, err)
		n.dial = func(context.Context, string, string) (net.Conn, error) { return dial(), nil }
		p, caught := n.Open(Rules{Public: true}), make(chan error, 1)
		conn, err := net.Dial("tcp", serve(t, func(w http.ResponseWriter, r *http.Request) {
			caught <- panics.Catch(func() error { p.ServeHTTP(w, r); return nil })
		}))
		must(t, err)
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: proxy\r\n\r\nhello", request)
		equal(t, request, fmt.Sprint(<-caught), "a bug in storyloop: boom")
		conn.Close()
	}
}

func TestTheReportIsBoundedAndSorted(t *testing.T) {
	t.Parallel()
	g := newClient(t, &fakeNet{}, Config{}, nil, Rules{})
	for i := range maxListed + 10 {
		g.ask("CONNECT", fmt.Sprintf("h%d.test:443", i))
	}
	if blocked := g.Close().Blocked; len(blocked) != maxListed || !slices.IsSorted(blocked) {
		t.Errorf("blocked: %v", blocked)
	}
}

func TestACredentialGoesOnlyWithReadsOfItsRegistry(t *testing.T) {
	t.Parallel()
	server := serve(t, echo)
	n := &fakeNet{
		names:   map[string]string{"npm.test": "10.0.0.1", "blobs.test": "203.0.113.1", "inner.test": "10.0.0.2"},
		servers: map[string]string{"10.0.0.1:80": server, "203.0.113.1:80": server, "10.0.0.2:80": server},
	}
	g := newClient(t, n, Config{}, map[string]string{".npmrc": "registry=http://npm.test/npm/\n//npm.test/:_authToken=npm-secret"}, Rules{Logins: true})
	const with = "200 Bearer npm-secret"
	for request, want := range map[string]string{
		"GET /npm/@scope%2fname":             with,
		"GET /projects/1/a-1.0.0.tgz":        with,
		"PUT /npm/a":                         "200",
		"POST /npm/a":                        "200",
		"DELETE /npm/a":                      "200",
		"GET /api/user":                      "200",
		"GET /npm-other/a":                   "200",
		"GET /npm/../api/user":               "200",
		"GET /npm/%2e%2e/api/user":           "200",
		"GET /npm/..;/api/user":              "200",
		"GET /npm/-/npm/v1/tokens":           "200",
		"GET /npm/a?to=/npm/b":               "302",
		"GET /npm/a?to=//blobs.test/npm/a":   "200",
		"GET /npm/a?to=http://inner.test/":   "403",
		"GET /other?to=http://blobs.test/":   "302",
		"GET /npm/a?to=file:///etc/hostname": "502",
	} {
		method, path, _ := strings.Cut(request, " ")
		equal(t, request, g.ask(method, "http://npm.test"+path), want)
	}
	equal(t, "a write in disguise", g.ask("GET", "http://npm.test/npm/a", "X-HTTP-Method-Override: PUT"), with)
	equal(t, "the redirect's host", g.ask("GET", "http://blobs.test/"), "403")
	equal(t, "report", fmt.Sprint(g.Close()), "{[npm.test] [blobs.test inner.test]}")
}

func TestALoginIsKeptBackUnlessTheRulesGiveIt(t *testing.T) {
	t.Parallel()
	n := &fakeNet{servers: map[string]string{"10.0.0.1:80": serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/closed" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		echo(w, r)
	})}}
	g := newClient(t, n, Config{Env: []string{"GOPROXY=http://u:pw@10.0.0.1"}}, nil, Rules{Public: true})
	equal(t, "direct", g.ask("GET", "http://10.0.0.1/open"), "200")
	equal(t, "by its route", g.ask("GET", "/registry/0/open"), "200")
	equal(t, "withheld so far", fmt.Sprint(g.Withheld()), "false")
	_, _, resp := g.open("GET", "/registry/0/closed")
	defer resp.Body.Close()
	said, _ := io.ReadAll(resp.Body)
	equal(t, "refusal", fmt.Sprintf("%d %t %s", resp.StatusCode, g.Withheld(), said), "403 true storyloop: "+NoLogin+"\n")
}

func TestOneRegistrysRedirectDoesNotUseAnothersCredential(t *testing.T) {
	t.Parallel()
	n := &fakeNet{names: map[string]string{"open.test": "203.0.113.1", "closed.test": "203.0.113.1"}, servers: map[string]string{"203.0.113.1:80": serve(t, echo)}}
	npmrc := "registry=http://open.test/\n@acme:registry=http://closed.test/\n//closed.test/:_authToken=npm-secret"
	g := newClient(t, n, Config{}, map[string]string{".npmrc": npmrc}, Rules{Logins: true})
	equal(t, "direct", g.ask("GET", "http://closed.test/a"), "200 Bearer npm-secret")
	equal(t, "redirected", g.ask("GET", "http://open.test/a?to=http://closed.test/a"), "200")
}

func TestRoutesServeReadsOfTheirOwnHost(t *testing.T) {
	t.Parallel()
	n := &fakeNet{servers: map[string]string{"127.0.0.1:81": serve(t, echo)}}
	g := newClient(t, n, Config{Env: []string{"GOPROXY=http://u:pw@127.0.0.1:81/go"}}, nil, Rules{Logins: true})
	equal(t, "read", g.ask("GET", "/registry/0/go/m/@v/list"), "200 Basic dTpwdw==")
	equal(t, "read as a proxy", g.ask("GET", g.server.URL+"/registry/0/go/m/@v/list"), "200 Basic dTpwdw==")
	equal(t, "write", g.ask("PUT", "/registry/0/go/m"), "405")
	_, _, resp := g.open("GET", "/registry/0/go/m?to=/go/n")
	resp.Body.Close()
	equal(t, "redirect", resp.Header.Get("Location"), "http://proxy/registry/0/go/n")
	for _, path := range []string{"/registry/1/x", "/registry/-1/x", "/registry/", "/other"} {
		equal(t, path, g.ask("GET", path), "404")
	}
}

func TestTheHostsOwnProxyIsUsedAndIsGivenTheCheckedAddress(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 10)
	n := &fakeNet{names: map[string]string{"public.test": "203.0.113.1", "inner.test": "10.0.0.2", "a.near.test": "10.0.0.3"}}
	n.servers = map[string]string{"10.0.0.3:443": serve(t, echo), "proxy.test:3128": serve(t, func(_ http.ResponseWriter, r *http.Request) {
		asked <- r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
	})}
	env := []string{"HTTPS_PROXY=http://u:pw@proxy.test:3128", "http_proxy=proxy.test:3128", "NO_PROXY=.near.test"}
	g := newClient(t, n, Config{Env: env, AllowHosts: []string{"named.test", "a.near.test"}}, nil, Rules{Public: true})
	equal(t, "excepted", g.ask("CONNECT", "a.near.test:443"), "200")
	equal(t, "private", g.ask("CONNECT", "inner.test:443"), "403")
	for request, want := range map[string]string{
		"CONNECT named.test:443":  "named.test:443 Basic dTpwdw==",
		"CONNECT public.test:443": "203.0.113.1:443 Basic dTpwdw==",
		"GET http://named.test/a": "http://named.test/a ",
	} {
		method, target, _ := strings.Cut(request, " ")
		if got := g.ask(method, target); got != "200" {
			t.Fatalf("%s: %s", request, got)
		}
		equal(t, request, <-asked, want)
	}
}

func TestNoProxyIsReadAsCurlReadsIt(t *testing.T) {
	t.Parallel()
	n, err := onHost(t, &fakeNet{}, Config{Env: []string{"HTTPS_PROXY=u:secret@proxy.test:3128", "no_proxy=.a.test *.B.test, c.test:444,d.test.,10.0.0.0/8"}}, nil)
	must(t, err)
	for addr, direct := range map[string]bool{
		"a.test:443": true, "x.a.test:443": true, "b.test:443": true, "c.test:444": true, "d.test:443": true, "10.1.2.3:443": true, "localhost:443": true,
		"xa.test:443": false, "c.test:443": false, "203.0.113.1:443": false,
	} {
		at, _ := parseEndpoint(addr)
		if via := n.upstream(at, "https"); (via == nil) != direct || via != nil && via.Host != "proxy.test:3128" {
			t.Errorf("%s goes by way of %v", addr, via)
		}
	}
	if !slices.Contains(n.Secrets(), "secret") {
		t.Error("the proxy's password is not among the secrets")
	}
}

func get(raw string) *http.Request {
	u, _ := url.Parse(raw)
	return &http.Request{Method: "GET", URL: u}
}
