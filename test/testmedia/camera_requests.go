package testmedia

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/liberrors"
)

// handler answers a Camera's RTSP requests.
type handler struct{ *Camera }

func (h handler) OnDescribe(
	ctx *gortsplib.ServerHandlerOnDescribeCtx,
) (*base.Response, *gortsplib.ServerStream, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	// gortsplib's own check refuses a Basic password that holds a colon.
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(h.Username+":"+h.Password))
	isBasic := h.Basic && slices.Contains(ctx.Request.Header["Authorization"], basic)
	if h.Username != "" && !isBasic && !ctx.Conn.VerifyCredentials(ctx.Request, h.Username, h.Password) {
		return &base.Response{StatusCode: base.StatusUnauthorized}, nil, liberrors.ErrServerAuth{}
	}
	if path, _, _ := strings.Cut(h.Path, "?"); ctx.Path != path {
		// Like some real ones, it quotes the request.
		quote := "No " + ctx.Path + " with " + ctx.Query
		return &base.Response{StatusCode: base.StatusNotFound, StatusMessage: quote}, nil, nil
	}
	return &base.Response{StatusCode: base.StatusOK}, h.stream, nil
}

func (h handler) OnSetup(ctx *gortsplib.ServerHandlerOnSetupCtx) (*base.Response, *gortsplib.ServerStream, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	switch transport := ctx.Transport.Protocol.String(); {
	case strings.Contains(h.Refuses, transport):
		return &base.Response{StatusCode: base.StatusUnsupportedTransport}, nil, nil
	case transport == h.SilentOver:
		return &base.Response{StatusCode: base.StatusOK}, h.silent, nil
	default:
		return &base.Response{StatusCode: base.StatusOK}, h.stream, nil
	}
}

func (handler) OnPlay(*gortsplib.ServerHandlerOnPlayCtx) (*base.Response, error) {
	return &base.Response{StatusCode: base.StatusOK}, nil
}

// OnResponse comes after the server has added the reader, which OnPlay does not.
func (h handler) OnResponse(conn *gortsplib.ServerConn, response *base.Response) {
	if conn.UserData() == base.Play && response.StatusCode == base.StatusOK {
		select {
		case h.viewers <- conn:
		default: // nobody is asking
		}
	}
}

func (handler) OnRequest(conn *gortsplib.ServerConn, request *base.Request) {
	conn.SetUserData(request.Method)
}

// These keep the server from logging what a lossy test causes.
func (handler) OnDecodeError(*gortsplib.ServerHandlerOnDecodeErrorCtx)           {}
func (handler) OnStreamWriteError(*gortsplib.ServerHandlerOnStreamWriteErrorCtx) {}
