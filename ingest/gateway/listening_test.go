package gateway_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestASourceThatListensKeepsItsOwnTLS(t *testing.T) {
	certificate, clip := testmedia.NewCertificate(t), readText(t, testmedia.Clip(t, "n.mkv", 30, 10))
	address := fmt.Sprint("127.0.0.1:", testnats.FreePort(t))
	options := map[string]string{"listen": "1", "cert_file": certificate.File, "key_file": certificate.KeyFile}
	v := View(t, Options{Source: "tls://" + address, SkipTLSVerify: true, Lossless: true, FFmpeg: options})
	var conn *tls.Conn
	testnats.Eventually(t, "it listens", func() bool {
		conn, _ = tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true})
		return conn != nil
	})
	defer conn.Close()
	_, err := io.WriteString(conn, clip)
	Must(t, err)
	Must(t, conn.CloseWrite()) // FFmpeg would examine more than the clip has
	WantNumbers(t, v.Until(9), Span(0, 9))
}
