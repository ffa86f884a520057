package kernel

// Access is the permission level that a call needs in a company. Each level includes those before it.
type Access int

// The levels of access.
const (
	// AccessRead is for every board member, agent and plugin.
	AccessRead Access = iota
	// AccessWrite is for agents and plugins, and for board members other than viewers.
	AccessWrite
	// AccessAdmin is for board members other than viewers.
	AccessAdmin
	// AccessOwner is for the company's owners.
	AccessOwner
)
