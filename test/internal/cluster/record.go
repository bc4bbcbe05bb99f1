package cluster

// The annotations of the record that `oc idle` writes.
const (
	IdledAt       = "idling.alpha.openshift.io/idled-at"
	UnidleTargets = "idling.alpha.openshift.io/unidle-targets"
)
