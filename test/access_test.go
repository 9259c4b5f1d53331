package test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/test/testnats"
)

const (
	onePicture  = "streams: {s: '" + smallPicture + "'}\n"
	snapshotOfS = "/api/v1/streams/s/snapshot.jpg"
	viewers     = 54000 // a group
)

var stranger = account{UID: 54001, GID: 54001}

// watches checks that a user gets both frames and snapshots.
func (p *process) watches(who account) {
	p.t.Helper()
	listen(p.t, as(p.t, who, p.natsURL()), "streamd.frames.s")()
	url := as(p.t, who, p.httpURL())
	if code, body := request(p.t, http.DefaultClient, url+snapshotOfS); code != http.StatusOK {
		p.t.Errorf("%+v got %d %s", who, code, body)
	}
}

// refuses checks that a user gets neither, is told the keys, and still gets the rest.
func (p *process) refuses(who account, words string) {
	p.t.Helper()
	start(p.t, "tap", "--url", as(p.t, who, p.natsURL())).exits(1, words, "nats.token", "nats.allow_anonymous")
	url := as(p.t, who, p.httpURL())
	code, body := request(p.t, http.DefaultClient, url+snapshotOfS)
	if text := string(body); code != http.StatusForbidden ||
		!strings.Contains(text, words) || !strings.Contains(text, "http.allow_anonymous") {
		p.t.Errorf("%+v got %d %.300s", who, code, body)
	}
	for _, path := range []string{"/", "/metrics", "/healthz", "/readyz", "/api/v1/streams", "/api/v1/streams/s"} {
		if code, body := request(p.t, http.DefaultClient, url+path); code != http.StatusOK {
			p.t.Errorf("%s: %+v got %d %s", path, who, code, body)
		}
	}
}

func TestWithNoLoginOnlyTheDaemonsUserRootAndTheGroupMayWatch(t *testing.T) {
	needRoot(t)
	command := streamd("run", configFilef(t, freePorts+onePicture+"shm: {group: %d}", viewers))
	command.SysProcAttr = &syscall.SysProcAttr{
		Credential:  &syscall.Credential{Uid: 54002, Gid: 54002},
		AmbientCaps: []uintptr{unix.CAP_DAC_OVERRIDE}, // to read the test's folders
	}
	p := launch(t, command)
	p.watches(account{UID: 54002, GID: 1})
	p.watches(account{UID: 0, GID: 0})
	p.watches(account{UID: 54003, GID: viewers})
	p.watches(account{UID: 54004, GID: 54004, Groups: []int{7, viewers}})
	p.refuses(stranger, "to let user 54001 in, set shm.group")
	p.refuses(account{UID: 54005, GID: 54002}, "user 54005") // the daemon's own group is not shm.group
	p.refuses(account{UID: 65534, GID: 65534}, "65534")
	p.terminate()
	for _, server := range []string{"nats", "http"} {
		if lines := strings.Count(p.text(), `msg="refusing a client" server=`+server); lines != 1 {
			t.Errorf("%d lines of the log tell of three refusals by %s", lines, server)
		}
	}
}

func TestTheUserDatabaseMakesMembersToo(t *testing.T) {
	needRoot(t)
	if output, err := exec.Command("unshare", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("there are no mount namespaces here: %v: %s", err, output)
	}
	users := write(t, "passwd", "ann:x:54010:54000::/:/bin/false\nbob:x:54011:54011::/:/bin/false\n"+
		"eve:x:54001:54001::/:/bin/false\n")
	groups := write(t, "group", "viewers:x:54000:bob\n")
	const script = `mount --bind "$1" /etc/passwd && mount --bind "$2" /etc/group && exec "$3" run "$4"`
	config := configFile(t, freePorts+onePicture+"shm: {group: viewers}")
	p := startProgram(t, "unshare", "--mount", "sh", "-c", script, "sh", users, groups, daemonPath, config)
	p.watches(account{UID: 54010, GID: 1})
	p.watches(account{UID: 54011, GID: 1})
	p.refuses(stranger, "user 54001")
}

// In this namespace the daemon's user and group have the number under which all outsiders show.
func TestUsersOutsideTheDaemonsUserNamespaceAreRefused(t *testing.T) {
	needRoot(t)
	if output, err := exec.Command("unshare", "--user", "true").CombinedOutput(); err != nil {
		t.Skipf("there are no user namespaces here: %v: %s", err, output)
	}
	command := streamd("run", configFile(t, freePorts+onePicture+"shm: {group: 65534}"))
	own := syscall.SysProcIDMap{ContainerID: 65534, HostID: 0, Size: 1}
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{own, {ContainerID: 7, HostID: 54007, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{own},
	}
	p := launch(t, command)
	p.refuses(stranger, "outside the user namespace")
	p.refuses(account{UID: 54007, GID: 54007}, "user 7 ")
}

func TestTheKeysThatARefusalNamesLetOthersIn(t *testing.T) {
	const config = "nats: {listen: '127.0.0.1:0', %s}\nhttp: {listen: '127.0.0.1:0', %[1]s}\n" + onePicture
	startDaemon(t, config, "allow_anonymous: true").watches(stranger)

	p := startDaemon(t, config, "token: sesame")
	listen(t, as(t, stranger, p.natsURL()), "streamd.frames.s", nats.Token("sesame"))()
	url := as(t, stranger, p.httpURL()) + snapshotOfS
	if code, body := request(t, http.DefaultClient, url, "Authorization", "Bearer sesame"); code != http.StatusOK {
		t.Errorf("got %d %s", code, body)
	}
}

func TestTheEmbeddedServerDemandsItsLoginOfItsOwnUserToo(t *testing.T) {
	logins := map[string]nats.Option{
		"token: sesame":                   nats.Token("sesame"),
		"username: ann, password: sesame": nats.UserInfo("ann", "sesame"),
	}
	for keys, right := range logins {
		p := startDaemon(t, "nats: {listen: '127.0.0.1:0', allow_anonymous: true, %s}\nhttp: off\n"+onePicture, keys)
		listen(t, p.natsURL(), "streamd.frames.s", right)()
		for i, wrong := range []nats.Option{
			nats.Name("no login"), nats.Token("sesam"), nats.UserInfo("ann", ""), nats.UserInfo("bob", "sesame"),
		} {
			if _, err := nats.Connect(p.natsURL(), wrong); !strings.Contains(fmt.Sprint(err), "Authorization Violation") {
				t.Errorf("with %s, wrong login %d got %v", keys, i, err)
			}
		}
	}
}

func TestARefusalIsExplainedOverTLS(t *testing.T) {
	cert, key, authority := selfSigned(t)
	const config = "nats: {listen: '127.0.0.1:0', tls: {cert: %q, key: %q}}\n" +
		"http: {listen: '127.0.0.1:0', tls: {cert: %[1]q, key: %[2]q}}\n" + onePicture
	p := startDaemon(t, config, cert, key)
	trusting := &tls.Config{RootCAs: authority.ClientCAs}
	listen(t, p.natsURL(), "streamd.frames.s", nats.Secure(trusting))()
	browser := &http.Client{Transport: &http.Transport{TLSClientConfig: trusting}}
	if code, body := request(t, browser, p.httpURL()+snapshotOfS); code != http.StatusOK {
		t.Errorf("the daemon's own user got %d %s", code, body)
	}
	_, err := nats.Connect(as(t, stranger, p.natsURL()), nats.Secure(trusting))
	if !strings.Contains(fmt.Sprint(err), "shm.group") {
		t.Errorf("got %v", err)
	}
	if code, _ := request(t, browser, as(t, stranger, p.httpURL())+snapshotOfS); code != http.StatusForbidden {
		t.Errorf("another user got %d", code)
	}
}

// A browser runs as the daemon's user, and sends what a page asks for to any port.
func TestAWebPageCannotUseTheEmbeddedServer(t *testing.T) {
	p := startDaemon(t, freePorts+onePicture)
	own := testnats.Connect(t, p.natsURL())
	heard, err := own.SubscribeSync("planted")
	must(t, err)
	must(t, own.Flush())
	for _, method := range []string{"GET", "POST", "OPTIONS", "PUB", "SUB", "PING"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(p.natsURL(), "nats://"))
		must(t, err)
		fmt.Fprint(conn, method, " / HTTP/1.1\r\nHost: rebound.example\r\n\r\nCONNECT {}\r\nPUB planted 0\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn) // until the server hangs up
		conn.Close()
	}
	must(t, own.Flush())
	if count, _, _ := heard.Pending(); count != 0 {
		t.Errorf("%d requests have published", count)
	}
}

func TestThePageTellsAnotherUserWhyItHasNoPictures(t *testing.T) {
	p := startDaemon(t, freePorts+onePicture)
	url := as(t, stranger, p.httpURL())
	tab := openTab(startChromium(t), t, url)
	tab.until(`text("#refusal").includes("set shm.group")`)
	tab.until(`text(card("s") + ".picture p") === "No picture: not allowed"`)
}
