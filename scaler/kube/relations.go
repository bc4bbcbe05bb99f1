package kube

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// The methods up to keys expect the catalog's lock to be held.

func (c *catalog) currentSlices(key types.NamespacedName) []*slice {
	if live, ok := c.liveSlices[key]; ok {
		return live.items
	}
	return c.slicesOf[key]
}

// servicesSelecting names the Services that pick pods with these labels.
func (c *catalog) servicesSelecting(namespace string, labels map[string]string) (names []string) {
	for name, value := range labels {
		for _, s := range c.selecting[label{namespace, name, value}] {
			if selects(s.selector, labels) {
				names = append(names, s.key.Name)
			}
		}
	}
	return names
}

// servicesOf names the Services in front of a workload. A name may repeat.
func (c *catalog) servicesOf(key ref) []string {
	names := slices.Clone(c.naming[key])
	for _, w := range c.workloadsAt(key) {
		names = append(names, c.servicesSelecting(key.namespace, w.labels)...)
	}
	return names
}

// workloadsAt returns the workload itself, or for a kind that is not watched,
// those that it owns.
func (c *catalog) workloadsAt(key ref) []*workload {
	if w := c.workloads[key]; w != nil {
		return []*workload{w}
	}
	return c.owned[key]
}

// selectedBy returns the workloads whose pods a Service picks.
func (c *catalog) selectedBy(s *service) (selected []*workload) {
	namespace := s.key.Namespace
	for _, w := range c.labelled[rarest(c.labelled, namespace, s.selector)] {
		ownerStandsForIt := w.owner != nil && c.workloads[w.owner.in(namespace)] != nil
		if !ownerStandsForIt && selects(s.selector, w.labels) {
			selected = append(selected, w)
		}
	}
	slices.SortFunc(selected, func(a, b *workload) int {
		return cmp.Or(cmp.Compare(a.self.Name, b.self.Name), cmp.Compare(a.self.Kind, b.self.Kind))
	})
	return selected
}

// recordsOn returns the records written for one Service.
func (c *catalog) recordsOn(namespace, name string) (records []Record) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	if s := c.services[key]; s != nil && s.record != nil {
		records = append(records, *s.record)
	}
	if old := c.oldRecords[key]; old != nil {
		records = append(records, *old.record)
	}
	return records
}

// siblingRecords returns the sound records of other Services that name any of
// the targets, or whose pods the Service must be selecting too.
func (c *catalog) siblingRecords(s *service, targets []Target) []Record {
	namespace, found := s.key.Namespace, map[string]Record{}
	for _, target := range targets {
		for _, name := range c.naming[target.in(namespace)] {
			for _, record := range c.recordsOn(namespace, name) {
				if name != s.key.Name && indexOf(record.Targets, target) >= 0 {
					found[record.place()] = record
				}
			}
		}
	}
	// This needs no knowledge of the workload, so it holds for any kind.
	for _, other := range c.idled[rarest(c.idled, namespace, s.selector)] {
		if other != s && other.record.Err == nil && selects(s.selector, other.selector) {
			found[other.record.place()] = *other.record
		}
	}
	var records []Record
	for _, place := range slices.Backward(slices.Sorted(maps.Keys(found))) {
		records = append(records, found[place]) // A Service's comes before an Endpoints object's.
	}
	return records
}

func (c *catalog) keys() []types.NamespacedName {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.services))
}

func (c *catalog) service(key types.NamespacedName) *service {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.services[key]
}

func (c *catalog) workload(key ref) *workload {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.workloads[key]
}

// sharing names, once each, a Service and the others in front of one of its targets.
func (c *catalog) sharing(s *service, target Target) []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	key := target.in(s.key.Namespace)
	names := append(c.servicesOf(key), s.key.Name)
	if len(c.workloadsAt(key)) == 0 {
		names = append(names, c.servicesSelecting(key.namespace, s.selector)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
