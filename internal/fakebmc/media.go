package fakebmc

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"
)

// Media describes a BMC's virtual media. Of its drives, one can hold a CD.
type Media struct {
	// Fetch, if set, is called with the address of each medium that is about to be inserted,
	// with the BMC unlocked. Its error fails the insert.
	Fetch func(ctx context.Context, url string) error
	// Unlicensed says how the BMC shows that it lacks the licence. It is empty if it has one.
	Unlicensed Unlicensed
	// SharedManager has the manager list a second server.
	SharedManager bool
}

// Unlicensed is a way in which a BMC shows that it has no licence for virtual media.
type Unlicensed string

// The ways of Supermicro, HPE and Dell. All three refuse an insert.
const (
	HidesDrives    Unlicensed = "hides-drives"
	NamesLicence   Unlicensed = "names-licence"
	OnlyAtAnInsert Unlicensed = "only-at-an-insert"
)

const usbCD = "UsbCd"

type mediaState struct {
	// image is the address of the medium in the drive, and ejected that of the one before.
	image, ejected string
	ejectedAt      time.Time
	// virtualFirst is Dell's attribute for one boot from the virtual drive.
	virtualFirst bool
	secureBoot   bool
}

// Medium returns the address of the medium in the CD drive, or "".
func (b *BMC) Medium() string { return read(b, func() string { return b.media.image }) }

// SetMedium changes the medium as a person at the BMC would. "" ejects it.
func (b *BMC) SetMedium(url string) { b.update(func() { b.media.image = url }) }

// SecureBoot reports whether Secure Boot is on.
func (b *BMC) SecureBoot() bool { return read(b, func() bool { return b.media.secureBoot }) }

// SetSecureBoot changes that setting, as a person in the firmware's menu would.
func (b *BMC) SetSecureBoot(on bool) { b.update(func() { b.media.secureBoot = on }) }

func (b *BMC) bootTargets() []string {
	targets := []string{noTarget, BootNetwork, BootDisk}
	switch {
	case b.config.Media == nil:
		return targets
	case b.has(BootsFromUsbCd):
		return append(targets, BootMedium, usbCD)
	}
	return append(targets, BootMedium)
}

// sourceOf returns the disk for an override to a drive that is empty, as firmware falls back to it.
func (b *BMC) sourceOf(override Override) string {
	source := override.source()
	if source != BootMedium && source != usbCD {
		return source
	}
	if b.media.image == "" || b.has(BootsFromUsbCd) && source != usbCD || b.has(NeedsDellAttributes) && !b.media.virtualFirst {
		return BootDisk
	}
	return BootMedium
}

// mediaRequest is the body of an insert, or of a PATCH of a drive.
type mediaRequest struct {
	Image                                string
	Inserted, WriteProtected             *bool
	TransferProtocolType, TransferMethod string
	UserName, Password                   string
}

// changeMedium serves an insert, and a PATCH. It fetches the medium between two checks of the request.
func (b *BMC) changeMedium(w http.ResponseWriter, r *http.Request) {
	var asked mediaRequest
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		writeError(w, http.StatusBadRequest, "MalformedJSON")
		return
	}
	validate := func(r *http.Request) (func(), *errorResponse) { return b.validateChange(r, asked) }
	acceptable := read(b, func() bool {
		_, rejected := validate(r)
		return rejected == nil
	})
	if fetch := b.config.Media.Fetch; acceptable && asked.Image != "" && fetch != nil {
		if err := fetch(r.Context(), asked.Image); err != nil {
			// Real BMCs quote the address.
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode(object{"error": object{ // It fails only when the client has gone.
				"code": "Base.1.0.GeneralError", "message": "Failed fetching image from URL " + asked.Image + ": " + err.Error(),
			}})
			return
		}
	}
	b.writer(validate)(w, r)
}

func (b *BMC) validateChange(r *http.Request, asked mediaRequest) (change func(), rejected *errorResponse) {
	patch := r.Method == http.MethodPatch
	scheme, _, _ := strings.Cut(asked.Image, ":")
	switch id := r.PathValue("drive"); {
	case patch != b.has(PatchOnlyMedia), id == firstDrive && b.has(ConsoleDrive):
		return nil, &errorResponse{http.StatusMethodNotAllowed, "ActionNotSupported"}
	case id != cdDrive:
		return nil, &errorResponse{http.StatusBadRequest, "GeneralError"}
	case patch && b.checkETag(r) != nil:
		return nil, b.checkETag(r)
	case patch && asked.Image == "":
		return b.eject, nil
	case b.config.Media.Unlicensed != "":
		return nil, &errorResponse{http.StatusBadRequest, "LicenseKeyRequired"}
	case b.has(SlowEject) && time.Since(b.media.ejectedAt) < b.config.Lag:
		return nil, &errorResponse{http.StatusInternalServerError, "InternalError"}
	case b.media.image != "":
		return nil, &errorResponse{http.StatusBadRequest, "MaxVirtualMediaConnectionEstablished"}
	case b.has(RefusesInserted) && (asked.Inserted != nil || asked.WriteProtected != nil):
		return nil, &errorResponse{http.StatusBadRequest, "PropertyUnknown"}
	case asked.Image == "",
		b.has(NeedsProtocol, NeedsTransferMethod) && asked.TransferProtocolType != strings.ToUpper(scheme),
		b.has(NeedsTransferMethod) && asked.TransferMethod != "Stream",
		b.has(NeedsMediaLogin) && (asked.UserName == "" || asked.Password == ""):
		return nil, &errorResponse{http.StatusBadRequest, "ActionParameterMissing"}
	case b.has(NeedsISOName) && (!strings.HasSuffix(asked.Image, ".iso") || strings.Contains(asked.Image, "?")):
		return nil, &errorResponse{http.StatusBadRequest, "ActionParameterValueFormatError"}
	case patch && asked.Inserted == nil:
		return func() {}, nil
	}
	return func() { b.media.image = asked.Image }, nil
}

func (b *BMC) postEject(r *http.Request) (change func(), rejected *errorResponse) {
	body, _ := io.ReadAll(r.Body) // It is in memory.
	switch {
	case b.has(PatchOnlyMedia):
		return nil, &errorResponse{http.StatusMethodNotAllowed, "ActionNotSupported"}
	case b.has(EjectNeedsBody) && !bytes.HasPrefix(body, []byte("{")):
		return nil, &errorResponse{http.StatusUnsupportedMediaType, "UnsupportedMediaType"}
	case r.PathValue("drive") == cdDrive && b.media.image != "":
		return b.eject, nil
	case b.has(RefusesEmptyEject):
		return nil, &errorResponse{http.StatusBadRequest, "NoVirtualMediaConnectionAvailable"}
	}
	return func() {}, nil
}

func (b *BMC) eject() {
	b.media.image, b.media.ejected, b.media.ejectedAt = "", b.media.image, time.Now()
}

func (b *BMC) patchDellAttributes(r *http.Request) (change func(), rejected *errorResponse) {
	var patch struct{ Attributes map[string]string }
	if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
		return nil, &errorResponse{http.StatusBadRequest, "MalformedJSON"}
	}
	return func() { b.media.virtualFirst = patch.Attributes["ServerBoot.1.FirstBootDevice"] == "VCD-DVD" }, nil
}
