package activator

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/http-activator/activator/buffer"
	"github.com/http-activator/activator/routes"
	"github.com/http-activator/activator/scaler"
)

// service admits, holds and releases the requests for one backend, all under
// one lock. That lock is taken before the scaler's, and before a client's.
type service struct {
	server *Server
	name   string
	policy atomic.Pointer[routes.Policy]
	shares shares
	tally  tally
	// open is set while new requests are taken.
	open atomic.Bool
	gone chan struct{}

	// changing is held while the backend is replaced or closed, which is slow.
	changing sync.Mutex
	backend  scaler.Backend

	mu sync.Mutex
	// scaling is nil between one backend and the next.
	scaling  *scaler.Service
	view     *scaler.View
	lanes    []*lane
	pressure scaler.Pressure
	// admitted counts the requests that are queued, or on their way from the
	// queue to a connection; forwarding, those that have an endpoint.
	admitted, forwarding int
	// notHolding, if set, is the answer to any request that would be held.
	notHolding *answer
	removal    *time.Timer
	retired    bool
}

// shares are a service's accounts with the server's budgets.
type shares struct {
	count, heads, memory, disk, files *buffer.Share
}

func (s shares) close() {
	for _, share := range []*buffer.Share{s.count, s.heads, s.memory, s.disk, s.files} {
		share.Close()
	}
}

func newService(s *Server, name string) *service {
	return &service{
		server: s,
		name:   name,
		shares: shares{s.count.NewShare(), s.heads.NewShare(), s.memory.NewShare(), s.disk.NewShare(), s.files.NewShare()},
		gone:   make(chan struct{}),
		view:   &scaler.View{},
	}
}

// ViewChanged implements scaler.Listener.
func (svc *service) ViewChanged() {
	svc.mu.Lock()
	defer svc.mu.Unlock()
	svc.reconsider()
}

// reconsider acts on the present facts, whatever has changed: it releases or
// refuses what it can, and tells the scaler what the rest need.
func (svc *service) reconsider() {
	svc.refreshView()
	for _, lane := range svc.lanes {
		if refusal := svc.refusalFor(lane); refusal != nil {
			svc.refuseQueued(lane, refusal)
		}
		svc.releaseQueued(lane)
	}
	svc.press()
	svc.retireIfDone()
}

func (svc *service) viewIsStale() bool { return svc.scaling != nil && svc.scaling.View() != svc.view }

func (svc *service) refreshView() {
	if !svc.viewIsStale() {
		return
	}
	svc.view = svc.scaling.View()
	for _, lane := range svc.lanes {
		lane.follow(svc.view.Ports)
	}
}

// laneFor returns the lane of the port that a route names, or nil. Lanes are
// made on first use, so a service that nobody calls costs next to nothing.
func (svc *service) laneFor(ref routes.PortRef) *lane {
	ports := svc.view.Ports
	at := slices.IndexFunc(ports, func(p scaler.Port) bool { return ref.Selects(p.Name, p.Number, p.PodNumber) })
	if at < 0 && ref.PodNumber != 0 && len(ports) == 1 && ports[0].PodNumber == 0 {
		at = 0 // A named target port has no number until there is a pod.
	}
	if at < 0 {
		return nil
	}
	for _, lane := range svc.lanes {
		if lane.port == ports[at].Name {
			return lane
		}
	}
	made := &lane{service: svc, port: ports[at].Name}
	if svc.scaling != nil {
		made.follow(ports)
	}
	svc.lanes = append(svc.lanes, made)
	return made
}

// refusalFor says why a lane's requests cannot wait, or nil if they can.
func (svc *service) refusalFor(lane *lane) *answer {
	if svc.notHolding == nil && svc.view.Refusal != nil && !lane.healthy() {
		return faultAnswer(svc.view.Refusal)
	}
	return svc.notHolding
}

func (svc *service) stopHolding(refusal *answer) {
	svc.notHolding = refusal
	svc.reconsider()
}

func (svc *service) press() {
	pressure, starved := scaler.Calm, (*lane)(nil)
	for _, lane := range svc.lanes {
		switch {
		case lane.admitted == 0:
		case !lane.healthy():
			pressure, starved = scaler.Starved, lane
		default:
			pressure = max(pressure, scaler.Draining)
		}
	}
	if pressure == svc.pressure || svc.scaling == nil {
		return
	}
	svc.pressure = pressure
	cause := ""
	if starved != nil {
		if oldest, ok := starved.queue.Oldest(); ok {
			cause = describe(oldest.client)
		}
		if len(svc.policy.Load().WakeWith) > 0 {
			go svc.server.wakeAlongside(svc) // Two services' locks are never held at once.
		}
	}
	svc.scaling.Press(pressure, cause)
}

func (svc *service) nudge(cause string) {
	svc.mu.Lock()
	defer svc.mu.Unlock()
	if svc.scaling != nil {
		svc.scaling.Nudge(cause)
	}
}
