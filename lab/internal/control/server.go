package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

// Handler answers a call. Its context ends when the client goes away.
type Handler func(context.Context, Call) (any, error)

const (
	requestTimeout = 10 * time.Second
	maxFiles       = 3
)

// Serve answers calls until ctx ends, and then waits for the open ones, whose
// contexts end with it. The permissions of the socket decide who may call.
func Serve(ctx context.Context, listener *net.UnixListener, handle Handler) error {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var open sync.WaitGroup
	defer open.Wait()
	for {
		conn, err := listener.AcceptUnix()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		open.Go(func() {
			defer conn.Close()
			// A client ends a call by leaving, and then takes no answer.
			if err := serveCall(ctx, conn, handle); err != nil && !errors.Is(err, syscall.EPIPE) {
				log.Printf("control socket: %v", err)
			}
		})
	}
}

func serveCall(ctx context.Context, conn *net.UnixConn, handle Handler) error {
	if err := conn.SetReadDeadline(time.Now().Add(requestTimeout)); err != nil {
		return err
	}
	files, err := receiveFiles(conn)
	if err != nil {
		return err
	}
	defer func() {
		for _, file := range files {
			_ = file.Close()
		}
	}()
	signals := make(chan os.Signal, 8)
	var first envelope
	decoder := json.NewDecoder(io.LimitReader(conn, maxStream))
	if err := errors.Join(decoder.Decode(&first), conn.SetReadDeadline(time.Time{})); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		var message signalMessage
		for decoder.Decode(&message) == nil {
			select {
			case signals <- message.Signal:
			default: // Signals may merge, here as in the kernel.
			}
		}
	}()
	return Respond(conn, func(report progress.Reporter) (any, error) {
		if first.Op.unversioned() {
			first.Request = Request{Op: first.Op}
		} else if first.Version != Version {
			// Only a client whose protocol has no version shows this text. Others compare the reply's.
			return nil, fmt.Errorf("%w; run b7lab down, then b7lab up", ErrVersion)
		}
		return handle(ctx, Call{Request: first.Request, Files: files, Signals: signals, Report: report})
	})
}

func receiveFiles(conn *net.UnixConn) ([]*os.File, error) {
	rights := make([]byte, syscall.CmsgSpace(maxFiles*4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:n])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "passed"))
	}
	return files, err
}
