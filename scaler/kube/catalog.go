package kube

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/http-activator/activator/scaler/kube/internal/index"
)

// catalog holds the trimmed objects, indexed so that a change is traced to the
// few Services that it concerns. Watches and live reads both feed it.
type catalog struct {
	// changed hears of each Service that a change concerns, with mu held.
	changed func(types.NamespacedName)

	mu         sync.RWMutex
	optedIn    map[string]bool
	services   map[types.NamespacedName]*service
	oldRecords map[types.NamespacedName]*oldRecord
	slices     map[types.NamespacedName]*slice
	workloads  map[ref]*workload

	inNamespace index.Of[string, *service]
	atClusterIP index.Of[string, *service]
	slicesOf    index.Of[types.NamespacedName, *slice]
	// liveSlices overrule slicesOf until the watch has caught up with them.
	liveSlices map[types.NamespacedName]sliceList
	// selecting has each Service under one term of its selector.
	selecting index.Of[label, *service]
	// idled has each Service with a record under every term.
	idled    index.Of[label, *service]
	labelled index.Of[label, *workload]
	owned    index.Of[ref, *workload]
	// risen holds the owners that a call showed to be up, until the watch has
	// news of what they own.
	risen map[ref]bool
	// naming has the names of Services whose records or annotations name a workload.
	naming index.Of[ref, string]
}

type sliceList struct {
	items   []*slice
	version string
}

func newCatalog(changed func(types.NamespacedName)) *catalog {
	return &catalog{
		changed: changed, optedIn: map[string]bool{},
		services: map[types.NamespacedName]*service{}, oldRecords: map[types.NamespacedName]*oldRecord{},
		slices: map[types.NamespacedName]*slice{}, workloads: map[ref]*workload{},
		slicesOf: index.Of[types.NamespacedName, *slice]{}, liveSlices: map[types.NamespacedName]sliceList{},
		selecting: index.Of[label, *service]{}, idled: index.Of[label, *service]{},
		labelled: index.Of[label, *workload]{}, owned: index.Of[ref, *workload]{}, naming: index.Of[ref, string]{},
		risen: map[ref]bool{}, inNamespace: index.Of[string, *service]{}, atClusterIP: index.Of[string, *service]{},
	}
}

// swap replaces an object, or removes it if next is nil, and keeps the indexes true.
func swap[K comparable, V any](objects map[K]*V, key K, next *V, file func(object *V, add bool)) {
	if old := objects[key]; old != nil {
		file(old, false)
		delete(objects, key)
	}
	if next != nil {
		objects[key] = next
		file(next, true)
	}
}

func (c *catalog) putNamespace(name string, optedIn bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.optedIn[name] == optedIn {
		return
	}
	if c.optedIn[name] = optedIn; !optedIn {
		delete(c.optedIn, name)
	}
	for _, s := range c.inNamespace[name] {
		c.changed(s.key)
	}
}

func (c *catalog) putService(key types.NamespacedName, next *service) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.services[key]
	if next != nil && (old == nil && next.live || old != nil && !next.replaces(old.stamp)) {
		return
	}
	if next == nil {
		delete(c.liveSlices, key)
	}
	swap(c.services, key, next, c.fileService)
}

func (c *catalog) fileService(s *service, add bool) {
	namespace := s.key.Namespace
	c.inNamespace.File(namespace, s, add)
	if !s.headless {
		for _, ip := range s.clusterIPs {
			c.atClusterIP.File(ip, s, add)
		}
	}
	if add && len(s.selector) > 0 {
		c.selecting.File(rarest(c.selecting, namespace, s.selector), s, true)
	}
	for name, value := range s.selector {
		if !add {
			c.selecting.File(label{namespace, name, value}, s, false)
		}
		if s.record != nil {
			c.idled.File(label{namespace, name, value}, s, add)
		}
	}
	if s.record != nil {
		c.announce(namespace, c.servicesSelecting(namespace, s.selector))
	}
	c.fileNaming(s.key, s.named(), add)
}

func (c *catalog) fileNaming(key types.NamespacedName, targets []Target, add bool) {
	for _, target := range targets {
		c.naming.File(target.in(key.Namespace), key.Name, add)
		c.announce(key.Namespace, c.servicesOf(target.in(key.Namespace)))
	}
	c.changed(key)
}

func (c *catalog) putOldRecord(key types.NamespacedName, next *oldRecord) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.oldRecords[key]; old != nil && next != nil && !next.replaces(old.stamp) {
		return
	}
	swap(c.oldRecords, key, next, func(o *oldRecord, add bool) { c.fileNaming(key, o.record.Targets, add) })
}

func (c *catalog) putWorkload(key ref, next *workload) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.workloads[key]; old == nil || next == nil || next.replaces(old.stamp) {
		swap(c.workloads, key, next, c.fileWorkload)
	}
}

// putScale takes in what a call to /scale has shown, whose stamp is the workload's.
func (c *catalog) putScale(key ref, seen stamp, replicas int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen.live = true
	if old := c.workloads[key]; old != nil && seen.replaces(old.stamp) {
		next := *old
		next.stamp, next.self.Replicas = seen, replicas
		swap(c.workloads, key, &next, c.fileWorkload)
	}
	if owned := c.owned[key]; c.workloads[key] == nil && len(owned) > 0 {
		if delete(c.risen, key); replicas > 0 && !slices.ContainsFunc(owned, (*workload).up) {
			c.risen[key] = true
		}
		c.announce(key.namespace, c.servicesOf(key))
	}
}

func (c *catalog) fileWorkload(w *workload, add bool) {
	for name, value := range w.labels {
		c.labelled.File(label{w.namespace, name, value}, w, add)
	}
	if w.owner != nil {
		delete(c.risen, w.owner.in(w.namespace))
		c.owned.File(w.owner.in(w.namespace), w, add)
		c.announce(w.namespace, c.naming[w.owner.in(w.namespace)])
	}
	c.announce(w.namespace, c.naming[w.ref()])
	c.announce(w.namespace, c.servicesSelecting(w.namespace, w.labels))
}

func (c *catalog) putSlice(key types.NamespacedName, next *slice) {
	c.mu.Lock()
	defer c.mu.Unlock()
	swap(c.slices, key, next, func(s *slice, add bool) {
		if next == nil || newer(next.version, c.liveSlices[s.service].version) {
			delete(c.liveSlices, s.service)
		}
		c.slicesOf.File(s.service, s, add)
		c.changed(s.service)
	})
}

// putLiveSlices reports whether the list shows the cache to be behind.
func (c *catalog) putLiveSlices(key types.NamespacedName, list sliceList) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached := c.currentSlices(key)
	behind := len(cached) != len(list.items)
	for _, s := range cached {
		if newer(s.version, list.version) {
			return false
		}
		behind = behind || !slices.ContainsFunc(list.items, func(l *slice) bool { return l.version == s.version })
	}
	if behind {
		c.liveSlices[key] = list
		c.changed(key)
	}
	return behind
}

func (c *catalog) servicesAt(clusterIP string) (keys []string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, s := range c.atClusterIP[clusterIP] {
		keys = append(keys, s.key.String())
	}
	return keys
}

func (c *catalog) announce(namespace string, services []string) {
	for _, name := range services {
		c.changed(types.NamespacedName{Namespace: namespace, Name: name})
	}
}
