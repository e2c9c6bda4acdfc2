package fault

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// The names that other packages refer to. A new fault needs no constant.
const (
	BMCKill       = "bmc-kill"
	BMCBlackhole  = "bmc-blackhole"
	BMCSlow       = "bmc-slow"
	BMCErrors     = "bmc-errors"
	BMCPassword   = "bmc-password"
	BMCCert       = "bmc-cert"
	BMCRedirect   = "bmc-redirect"
	BMCSwapped    = "bmc-swapped"
	WrongAddress  = "wrong-address"
	HostTwin      = "host-twin"
	HostDeleted   = "host-deleted"
	HostRestored  = "host-restored"
	DataDisk      = "data-disk"
	EraseStall    = "erase-stall"
	PowerCut      = "power-cut"
	OSHang        = "os-hang"
	DiskFailed    = "disk-failed"
	Partition     = "partition"
	LinkDown      = "link-down"
	LinkSlow      = "link-slow"
	ImageCorrupt  = "image-corrupt"
	ImageCut      = "image-cut"
	DHCPDown      = "dhcp-down"
	ManagerKill   = "manager-kill"
	APIServerDown = "apiserver-down"
)

const (
	twinSuffix      = "-twin"
	wrongServerHint = "its address leads to another host's BMC; b7lab heal HOST puts that right"
)

// Kinds lists every fault. To add one, add an entry here and its row in
// table_test.go, and run make generate.
var Kinds = mustBeComplete([]Kind{
	{
		Name: BMCKill, Chaos: FailsBMC,
		Effect: "The BMC's process is killed, so connections are refused",
		Manual: "Its sushy-emulator gets SIGKILL, so connections are refused. The server runs on",
		inject: func(_ context.Context, t Target) error { t.BMC.KillBMC(); return nil },
		heal:   func(ctx context.Context, t Target) error { return t.BMC.StartBMC(ctx) },
	},
	{
		Name: BMCBlackhole, Chaos: StallsBMC,
		Effect:  "Every packet to the BMC is dropped, so requests hang",
		traffic: func(t *Traffic) { t.Drop = true },
	},
	{
		Name: BMCSlow, Chaos: StallsBMC,
		Effect:  "The BMC takes 5 s over each request",
		Manual:  "Each request waits 5 s, and then reaches the BMC. One that its client gives up is logged with the status 499",
		traffic: func(t *Traffic) { t.Delay = 5 * time.Second },
	},
	{
		Name: BMCErrors, Chaos: FailsBMC,
		Effect:  "The BMC answers every request with 500",
		traffic: func(t *Traffic) { t.Status = http.StatusInternalServerError },
	},
	{
		Name: BMCPassword, Chaos: FailsBMC,
		Effect: "The BMC gets a new password; healing writes it into the host's Secret",
		Manual: "The BMC gets a new password. Healing writes that into the Secret `HOST-bmc`, as an operator would",
		inject: func(_ context.Context, t Target) error { return t.BMC.ChangePassword() },
		// If the BMC got its old password back instead, the provider would back off for minutes.
		heal: func(ctx context.Context, t Target) error { return t.Objects.WritePassword(ctx) },
	},
	{
		Name: BMCCert, Chaos: FailsBMC,
		Effect:  "The BMC shows a certificate from an unknown authority",
		traffic: func(t *Traffic) { t.ForeignCertificate = true },
	},
	{
		Name: BMCRedirect, Chaos: FailsBMC,
		Effect:  "The BMC redirects every request to the lab's decoy",
		Manual:  "Each request gets a 307 to the decoy",
		traffic: func(t *Traffic) { t.Redirect = true },
	},
	{
		Name: BMCSwapped, Pair: true, Mutual: true, OperatorError: true,
		Effect: "The two BMCs answer at each other's address, and no object changes",
		Manual: "The two BMCs answer at each other's address, and take that address's password. No object changes. " +
			"Healing either host ends it for both, and brings a probe",
		explains: WrongServer, hint: wrongServerHint,
		inject: func(ctx context.Context, t Target) error { return t.BMC.Swap(ctx, t.With, true) },
		// Without the probes, the provider would go by the wrong BMCs for minutes.
		heal: func(ctx context.Context, t Target) error {
			return errors.Join(t.BMC.Swap(ctx, t.With, false), t.Objects.Probe(ctx, t.Host), t.Objects.Probe(ctx, t.With))
		},
	},
	{
		Name: WrongAddress, Pair: true, OperatorError: true,
		Effect: "Its PhysicalHost gets the BMC address and credentials of the other host",
		Manual: "The PhysicalHost gets the other's address and credentials. Two of these swap two addresses. " +
			"Healing gives it the lab's own again",
		explains: WrongServer, hint: wrongServerHint,
		inject: func(ctx context.Context, t Target) error { return t.Objects.Connect(ctx, t.With) },
		heal:   func(ctx context.Context, t Target) error { return t.Objects.Connect(ctx, t.Host) },
	},
	{
		Name: HostTwin, OperatorError: true,
		Effect: "Its BMC is registered a second time, as HOST-twin, at another address",
		Manual: "The BMC is registered again as `HOST-twin`, with the same labels, at port 8443. Healing deletes the twin",
		inject: func(ctx context.Context, t Target) error { return t.Objects.CreateAlias(ctx, t.Host+twinSuffix) },
		heal:   func(ctx context.Context, t Target) error { return t.Objects.Delete(ctx, t.Host+twinSuffix) },
	},
	{
		Name: HostDeleted, OperatorError: true,
		Effect:   "Its PhysicalHost is deleted; healing registers it again, with no claim",
		Manual:   "The PhysicalHost is deleted. Healing registers it again, with no claim, as `kubectl replace --force` would",
		explains: NoObject, hint: "its PhysicalHost is deleted; b7lab heal HOST registers it again",
		inject: func(ctx context.Context, t Target) error { return t.Objects.Delete(ctx, t.Host) },
		heal:   func(ctx context.Context, t Target) error { return t.Objects.Create(ctx) },
	},
	{
		Name: HostRestored, Once: true, OperatorError: true,
		Effect: "Its PhysicalHost is replaced by a copy, as from a backup",
		Manual: "The PhysicalHost is replaced by a copy with a new UID and no status, as from a backup",
		inject: func(ctx context.Context, t Target) error { return t.Objects.Restore(ctx) },
	},
	{
		Name:   DataDisk,
		Effect: "From its next power-on, the server has a smaller disk that holds somebody's files",
		Manual: "From its next power-on, the server has one more virtio disk, smaller than its others, " +
			"with a FAT32 file system labelled `DATA`. Healing deletes it",
		inject: func(ctx context.Context, t Target) error { return t.Server.SetDataDisk(ctx, true) },
		heal:   func(ctx context.Context, t Target) error { return t.Server.SetDataDisk(ctx, false) },
	},
	{
		Name:   EraseStall,
		Effect: "An erase of the free host stops when it has begun on a disk, and waits",
		Manual: "An erase of the free host stops when it has begun on a disk: on a VM after its first write, " +
			"and on a simulated host half-way. Healing lets it go on. A VM must have only virtio disks",
		explains: StuckCleaning, hint: "its erase is stalled; b7lab heal HOST lets it go on",
		inject: func(ctx context.Context, t Target) error { return t.Server.SetEraseStall(ctx, true) },
		heal:   func(ctx context.Context, t Target) error { return t.Server.SetEraseStall(ctx, false) },
	},
	{
		Name: PowerCut, Once: true,
		Effect: "The server loses power, and stays off",
		inject: func(ctx context.Context, t Target) error { return t.Server.CutPower(ctx) },
	},
	{
		Name: OSHang, Once: true, Chaos: NotInChaos,
		Effect: "The server stays on but runs nothing, until it is reset or switched off",
		Manual: "The server stays on, but runs nothing and sends nothing until it is reset or switched off. A simulated host ignores a graceful shutdown, and a VM's BMC answers one with 500",
		inject: func(ctx context.Context, t Target) error { return t.Server.Hang(ctx) },
	},
	{
		Name: DiskFailed, Chaos: NotInChaos,
		Effect: "The server's disk fails, so no OS runs from it and no deploy or erase succeeds",
		Manual: "A VM's disks stop answering, also after a reboot; they must all be virtio disks. On a simulated host " +
			"each deploy and erase fails at once, no OS boots, and a node hangs. Healing brings the disk back with its data",
		explains: StuckDeploying | StuckCleaning, hint: "its disk has failed; b7lab heal HOST brings it back",
		inject: func(ctx context.Context, t Target) error { return t.Server.SetDiskFailed(ctx, true) },
		heal:   func(ctx context.Context, t Target) error { return t.Server.SetDiskFailed(ctx, false) },
	},
	{
		Name: Partition, Chaos: NotInChaos,
		Effect:   "No packet reaches the server or its BMC, and both run on",
		explains: StuckInspecting | StuckDeploying | StuckCleaning, hint: "it is cut off from the network; b7lab heal HOST ends that",
		traffic: func(t *Traffic) { t.Drop = true },
		inject:  func(ctx context.Context, t Target) error { return t.Server.SetPartitioned(ctx, true) },
		heal:    func(ctx context.Context, t Target) error { return t.Server.SetPartitioned(ctx, false) },
	},
	{
		Name:     LinkDown,
		Effect:   "The server's network passes no packet; its BMC stays reachable",
		Manual:   "No packet passes its NIC, though the guest still sees a carrier. The BMC stays reachable",
		explains: StuckInspecting | StuckDeploying | StuckCleaning, hint: "its network cable is pulled; b7lab heal HOST plugs it in",
		inject: func(ctx context.Context, t Target) error { return t.Server.SetLink(ctx, false) },
		heal:   func(ctx context.Context, t Target) error { return t.Server.SetLink(ctx, true) },
	},
	{
		Name: LinkSlow, Chaos: NotInChaos,
		Effect: "The server's switch port blocks for 50 s each time that iPXE or the inspector starts",
		Manual: "Each time that iPXE or the inspector starts, no packet passes its NICs for 50 s, " +
			"as on a switch port that runs spanning tree. The guest still sees a carrier",
		explains: StuckInspecting | StuckCleaning, hint: "its switch port is slow to forward; b7lab heal HOST ends that",
		inject: func(ctx context.Context, t Target) error { return t.Server.SetSlowLink(ctx, true) },
		heal:   func(ctx context.Context, t Target) error { return t.Server.SetSlowLink(ctx, false) },
	},
	{
		Name:   ImageCorrupt,
		Effect: "The server gets its OS image with one byte changed",
		Manual: "The last byte of its OS image is changed",
		inject: func(_ context.Context, t Target) error { t.Downloads.SetCorrupt(true); return nil },
		heal:   func(_ context.Context, t Target) error { t.Downloads.SetCorrupt(false); return nil },
	},
	{
		Name:     ImageCut,
		Effect:   "Each download of its OS image breaks off after 30% of the image",
		Manual:   "Each request for its OS image breaks off after 30% of the image's size",
		explains: StuckDeploying, hint: "its downloads are cut off; b7lab heal HOST ends that",
		inject: func(_ context.Context, t Target) error { t.Downloads.SetCut(true); return nil },
		heal:   func(_ context.Context, t Target) error { t.Downloads.SetCut(false); return nil },
	},
	{
		Name: DHCPDown, WholeLab: true,
		Effect:   "The DHCP and TFTP server is stopped",
		Manual:   "dnsmasq is killed, so there is no DHCP or TFTP",
		explains: StuckInspecting | StuckCleaning, hint: "DHCP is down; b7lab heal starts it",
		inject: func(ctx context.Context, t Target) error { return t.Services.SetDHCP(ctx, false) },
		heal:   func(ctx context.Context, t Target) error { return t.Services.SetDHCP(ctx, true) },
	},
	{
		Name: ManagerKill, WholeLab: true, Once: true,
		Effect: "The provider's manager is killed, and Kubernetes restarts it",
		Manual: "The manager's container gets SIGKILL. The kubelet restarts it, and it then waits out the old leader's lease",
		inject: func(ctx context.Context, t Target) error { return t.Services.KillManager(ctx) },
	},
	{
		Name: APIServerDown, WholeLab: true,
		Effect:   "The API server is killed, and kept from restarting",
		Manual:   "The API server gets SIGKILL, and its manifest is taken from the kubelet",
		explains: NoAnswer, hint: "the API server is down; b7lab heal starts it",
		inject: func(ctx context.Context, t Target) error { return t.Services.SetAPIServer(ctx, false) },
		heal:   func(ctx context.Context, t Target) error { return t.Services.SetAPIServer(ctx, true) },
	},
})
