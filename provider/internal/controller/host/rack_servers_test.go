package host_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing/synctest"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
)

// bmcLogin is the user and password of every BMC, and the name of their Secret.
const bmcLogin = "login"

// server is a fake BMC, with what the oracle knows of the server behind it.
type server struct {
	*fakebmc.BMC
	name, mac string
	addresses []string
	// startedBy is the last claim that has started it.
	startedBy *claim
	down      bool
}

// makes are the ways in which the servers of a rack differ, besides their MACs.
var makes = []func(i int) (serial, uuid string){
	func(i int) (string, string) {
		return fmt.Sprint("SN-", i), fmt.Sprint("7d444840-9dc0-11d1-b245-5ffdce74fad", i)
	},
	func(i int) (string, string) { return fmt.Sprint("SN-", i), "" },
	func(int) (string, string) { return "To Be Filled By O.E.M.", "" },
}

// addServers gives the first server an OS that hangs, and leaves the last running something of its own.
func (r *rack) addServers(values func(int) (string, string)) {
	for i := range 3 {
		s := &server{name: fmt.Sprint("s", i), mac: fmt.Sprint("52:54:00:00:00:0", i+1)}
		config := fakebmc.Config{Username: bmcLogin, Password: bmcLogin, NICs: []fakebmc.NIC{{MAC: s.mac}}, NoRequestLog: true}
		config.IgnoresPowerButton, config.PoweredOn = i == 0, i == 2
		config.SerialNumber, config.UUID = values(i)
		s.BMC, s.addresses = fakebmc.New(config), []string{fmt.Sprint("http://127.0.0.1", i), fmt.Sprint("http://127.0.0.2", i)}
		r.servers = append(r.servers, s)
		r.fix(s)
	}
}

func (r *rack) fix(s *server) {
	r.logf("%s answers at its own addresses", s.name)
	s.SetFault(nil)
	s.down = false
	for _, address := range s.addresses {
		r.cables[address] = s
	}
}

// connect reaches the rack's BMCs through memory.
func (r *rack) connect() net.Conn {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		for requests := bufio.NewReader(far); ; {
			request, err := http.ReadRequest(requests)
			if err != nil {
				return
			}
			answer := r.serve(request)
			response := answer.Result()
			response.ContentLength = int64(answer.Body.Len())
			if err := response.Write(far); err != nil || response.Body.Close() != nil {
				return
			}
		}
	}()
	return near
}

func (r *rack) serve(request *http.Request) *httptest.ResponseRecorder {
	s, answer := r.cables["http://"+request.Host], httptest.NewRecorder()
	if request.Method == http.MethodGet {
		s.ServeHTTP(answer, request)
		return answer
	}
	body, _ := io.ReadAll(request.Body) // A short one is refused below.
	request.Body = io.NopCloser(strings.NewReader(string(body)))
	r.logf("  %s gets %s", s.name, body)
	if r.checkWrite(s); request.Method == http.MethodPost {
		r.checkReset(s, string(body))
	}
	s.ServeHTTP(answer, request)
	r.noteWrite(s)
	// Nothing could notice a swap between the last read and a write, so it comes after one.
	if r.chance(r.accidents) {
		r.swapCables()
	}
	return answer
}

// contact lets a real pool run cmd, or probe if cmd is nil. The walk stands still meanwhile.
func (r *rack) contact(name string, cmd *command) {
	key, watched := client.ObjectKey{Namespace: ns, Name: name}, r.pool.watched[name]
	pool := redfish.NewPool(r.api.Client(user), redfish.Proxy{}, logr.Discard())
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	// The pool may begin another probe as it stops. That must neither change the outcome nor outlast this call.
	pool.DialWith(func(context.Context, string, string) (net.Conn, error) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return r.connect(), nil
	})
	defer synctest.Wait()
	if cmd == nil {
		pool.Observe(key, watched.target, watched.interval, stop)
		_ = pool.Start(ctx) // It only waits.
		watched.seen = pool.Observe(key, watched.target, watched.interval, stop)
		return
	}
	work := cmd.Command
	work.Finished = stop
	_, _ = pool.Do(key, work) // It only takes the command.
	pool.Observe(key, watched.target, watched.interval, func() {})
	_ = pool.Start(ctx)
	cmd.done, cmd.err = pool.Do(key, work)
}

func (r *rack) probe(name string) {
	watched := r.pool.watched[name]
	if watched == nil {
		return
	}
	// A probe is the dearest part of a round, and most would find nothing new.
	s := r.cables[watched.target.Connection.Address]
	if state := (probed{watched, s, s.PoweredOn(), s.down}); r.probed[name] != state {
		r.probed[name] = state
		r.changes++
		r.contact(name, nil)
	}
}

// probed is all that the outcome of a probe depends on.
type probed struct {
	watch    *watch
	server   *server
	on, down bool
}

func (r *rack) runCommand(name string) {
	cmd := r.pool.commands[name]
	if cmd == nil || cmd.done || r.pool.watched[name] == nil {
		return
	}
	r.working, r.workingHost = cmd, name
	r.contact(name, cmd)
	r.working = nil
	r.logf("%s of %s ends with %.70v", cmd.ID, name, cmd.err)
	r.noteOutcome(cmd.err)
}
