package fakebmc

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (b *BMC) resetTypes() []string {
	switch {
	case b.has(ForceOnOnly):
		return []string{"ForceOn", "ForceOff", "ForceRestart", "GracefulShutdown", "GracefulRestart"}
	case b.has(PowerButton):
		return []string{"PushPowerButton", "ForceOff", "ForceRestart"}
	case b.has(NoGracefulShutdown):
		return []string{"On", "ForceOff", "ForceRestart"}
	case b.has(NoForceOff):
		return []string{"On", "ForceRestart", "GracefulShutdown", "GracefulRestart"}
	}
	return []string{"On", "ForceOff", "ForceRestart", "GracefulShutdown", "GracefulRestart"}
}

// powerState returns what the BMC shows, which need not be the truth.
func (b *BMC) powerState() string {
	names := map[bool]string{true: "On", false: "Off"}
	state := names[b.on]
	switch age := time.Since(b.switchedAt); {
	case b.has(PowerLag) && age < b.config.Lag/2:
		state = names[!b.on]
	case b.has(PowerLag) && age < b.config.Lag:
		state = "Powering" + state
	}
	if b.has(LowerCasePower) {
		return strings.ToLower(state)
	}
	return state
}

func (b *BMC) postReset(r *http.Request) (change func(), rejected *errorResponse) {
	var action struct{ ResetType string }
	if err := json.NewDecoder(r.Body).Decode(&action); err != nil {
		return nil, &errorResponse{http.StatusBadRequest, "MalformedJSON"}
	}
	resetType, conditional := action.ResetType, r.Header.Get("If-Match") != ""
	starts := resetType == "On" || resetType == "ForceOn" || resetType == "PushPowerButton" && !b.on
	switch {
	case b.has(ResetRefusesETag) && conditional, b.has(ResetNeedsETag) && !conditional:
		return nil, &errorResponse{http.StatusPreconditionFailed, "PreconditionFailed"}
	case !slices.Contains(b.resetTypes(), resetType):
		return nil, &errorResponse{http.StatusBadRequest, "ActionParameterNotSupported"}
	case b.has(PowerConflict) && starts == b.on && resetType != "ForceRestart",
		b.has(RestsAfterOff) && starts && !b.on && time.Since(b.switchedAt) < b.config.Lag*3/2:
		return nil, &errorResponse{http.StatusConflict, "GeneralError"}
	}
	b.resets = append(b.resets, resetType)
	return func() {
		obeys := b.on && !b.hung && !b.config.IgnoresPowerButton
		graceful := !starts && !strings.HasPrefix(resetType, "Force")
		switch {
		case graceful && obeys && b.config.OnButton != nil && b.config.OnButton(resetType == "GracefulRestart"):
		case starts && !b.on, resetType == "ForceRestart", resetType == "GracefulRestart" && obeys:
			b.boot()
		case resetType == "ForceOff", !starts && obeys:
			b.switchPower(false)
		}
	}, nil
}

func (b *BMC) switchPower(on bool) {
	if b.on == on {
		return
	}
	if b.on, b.switchedAt = on, time.Now(); !on {
		b.notifyPower("")
	}
}

func (b *BMC) notifyPower(source string) {
	if b.config.OnPower != nil {
		b.config.OnPower(source)
	}
}

func (b *BMC) boot() {
	b.override, b.pending = b.nextOverride(), nil
	b.startedIn, b.hung = b.modeOfBoot(), false
	source := b.sourceOf(b.override)
	b.boots, b.media.virtualFirst = append(b.boots, source), false
	b.notifyPower(source)
	if b.override.Enabled == once {
		b.override.Enabled = disabled
	}
	b.switchPower(true)
}
