package host_test

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

// The oracle judges each write as it is stored. It computes no binding: a signal
// is genuine because the oracle saw who wrote it, and for which boot.

// signal is an annotation with its binding.
type signal struct{ key, value, binding string }

func signalOn(h *infrav1.PhysicalHost, key string) (s signal, present bool) {
	value, present := h.Annotations[key]
	return signal{key, value, h.Annotations[key+infrav1.BindingSuffix]}, present
}

func (s signal) putOn(h *infrav1.PhysicalHost) {
	metav1.SetMetaDataAnnotation(&h.ObjectMeta, s.key, s.value)
	metav1.SetMetaDataAnnotation(&h.ObjectMeta, s.key+infrav1.BindingSuffix, s.binding)
}

// origin is what a signal was written for.
type origin struct {
	host, claim types.UID
	// report is the content of the ConfigMap, for the signal that refers to one.
	nonce, report string
}

// view is what a pass can learn from objects other than its host. They can
// change while it runs, and the lock on the host does not cover them.
type view struct {
	nonce, providerID string
	// reports are in the ConfigMap, which may keep one that was replaced.
	reports []string
}

func (w *world) view(h *infrav1.PhysicalHost) view {
	v := view{nonce: w.nonce(h.Name)}
	if configMap := w.configMap(h.Name); configMap != nil {
		v.reports = slices.Collect(maps.Values(configMap.Data))
	}
	if m := w.machine(h.ConsumerName()); m != nil {
		v.providerID = m.Spec.ProviderID
	}
	return v
}

func originOf(h *infrav1.PhysicalHost, nonce, report string) origin {
	o := origin{host: h.UID, nonce: nonce, report: report}
	if ref := h.Spec.ConsumerRef; ref != nil {
		o.claim = ref.UID
	}
	return o
}

// pass is a pass of the host controller that is under way.
type pass struct {
	// views has one for the start, and one more if others got in between.
	views []view
	seen  *redfish.Observation
	moved bool
}

func (w *world) genuine(h *infrav1.PhysicalHost, key string, v view) bool {
	s, present := signalOn(h, key)
	o, known := w.origins[s]
	return present && known && o == originOf(h, v.nonce, o.report) && (key != reportKey || slices.Contains(v.reports, o.report))
}

// signedModel is that of the report which the host's annotation was written for.
func (w *world) signedModel(h *infrav1.PhysicalHost) string {
	s, _ := signalOn(h, reportKey)
	return modelIn(w.origins[s].report)
}

func (w *world) facts(h *infrav1.PhysicalHost, v view, seen *redfish.Observation) facts {
	f := facts{
		claimed:     h.Spec.ConsumerRef != nil,
		up:          meta.IsStatusConditionTrue(h.Status.Conditions, "RedfishConnectionReady"),
		down:        meta.IsStatusConditionFalse(h.Status.Conditions, "RedfishConnectionReady"),
		runsNode:    v.providerID == "b7://"+ns+"/"+h.Name,
		reported:    w.reported[h.UID],
		overdue:     h.Status.InspectionTimestamp != nil && time.Since(h.Status.InspectionTimestamp.Time) >= fixture.Timeouts.Inspection,
		deployBegan: h.Status.DeployingTimestamp != nil,
		provisioned: w.genuine(h, provisionedKey, v),
		failed:      w.genuine(h, failedKey, v),
	}
	if seen != nil {
		f.up, f.down = seen.Err == nil, seen.Err != nil
	}
	if w.genuine(h, requestKey, v) {
		f.request = h.Annotations[requestKey]
	}
	return f
}

// judge is told of every change in the API.
func (w *world) judge(r memory.Request, old, now client.Object) {
	if r.Actor == user {
		return
	}
	if configMap, ok := now.(*corev1.ConfigMap); ok {
		by := [2]string{r.Actor, configMap.OwnerReferences[0].Name}
		w.lastUsed[by] = origin{nonce: w.lastUsed[by].nonce, report: configMap.Data[infrav1.InspectionResultKey]}
	}
	switch old := old.(type) {
	case *corev1.ConfigMap:
		if r.Actor == hostController {
			h := w.host(old.OwnerReferences[0].Name)
			w.must(now == nil && w.accepted[[2]string{h.Name, modelIn(old.Data[infrav1.InspectionResultKey])}],
				"the host controller touched a ConfigMap whose report it has not taken in")
		}
	case *infrav1.Beskar7Machine:
		if now != nil {
			w.checkProviderID(old, now.(*infrav1.Beskar7Machine))
		}
	case *infrav1.PhysicalHost:
		if now != nil {
			w.checkHost(r, old, now.(*infrav1.PhysicalHost))
		}
	}
}

func (w *world) checkHost(r memory.Request, old, now *infrav1.PhysicalHost) {
	w.checkClaim(r, old, now)
	w.checkOutcome(old, now)
	if r.Actor != hostController {
		w.must(r.Verb != "status", "%s wrote a host's status", r.Actor)
		_, reporting := signalOn(now, reportKey)
		for _, key := range signalKeys {
			before, was := signalOn(old, key)
			after, is := signalOn(now, key)
			premature := (key == provisionedKey || key == failedKey) && reporting && !w.reported[now.UID]
			w.must(is || !was || premature, "%s removed %s", r.Actor, key)
			if is && after != before {
				used := w.lastUsed[[2]string{r.Actor, now.Name}]
				w.origins[after] = originOf(now, used.nonce, used.report)
				w.written = append(w.written, after)
			}
		}
		return
	}
	w.must(!isPaused(old), "the host controller wrote a paused host")
	if r.Verb == "status" {
		w.checkReport(old, now)
		w.checkState(old, now)
		w.checkStatus(old, now)
	} else {
		w.checkRemovals(old, now)
	}
}

func (w *world) checkClaim(r memory.Request, old, now *infrav1.PhysicalHost) {
	before, after := old.Spec.ConsumerRef, now.Spec.ConsumerRef
	switch {
	case before != nil && after != nil:
		w.must(*before == *after, "%s has two consumers: %s took it from %s", now.Name, after.Name, before.Name)
	case before != nil:
		w.logf("  %s is released", now.Name)
		m := w.machine(before.Name)
		w.must(r.Actor == machineController && m != nil && m.DeletionTimestamp != nil, "%s was released from a machine that is not being deleted", now.Name)
		delete(w.reported, now.UID)
	case after != nil:
		w.logf("  %s is claimed by %s", now.Name, after.Name)
		w.must(stageOf(old) == available && !isPaused(old), "%s was claimed although it is paused or not Available", now.Name)
		for _, other := range hostNames {
			w.must(other == now.Name || w.host(other).ConsumerName() != after.Name, "%s has two hosts: %s and %s", after.Name, other, now.Name)
		}
		resident := w.resident(now.Name, "")
		w.must(resident == "", "%s has two consumers: it runs the node of %s", now.Name, resident)
	}
}

// resident returns a machine, other than the one named, whose provider ID names the host.
func (w *world) resident(host, except string) string {
	for _, name := range machineNames {
		if m := w.machine(name); name != except && m != nil && m.Spec.ProviderID == "b7://"+ns+"/"+host && m.DeletionTimestamp == nil {
			return name
		}
	}
	return ""
}

func (w *world) checkProviderID(old, now *infrav1.Beskar7Machine) {
	if old.Spec.ProviderID == now.Spec.ProviderID {
		return
	}
	w.logf("  %s gets the provider ID %s", now.Name, now.Spec.ProviderID)
	h := w.host(now.Spec.ProviderID[len("b7://"+ns+"/"):])
	w.must(old.Spec.ProviderID == "" && h.ConsumerName() == now.Name && stageOf(h) == ready && w.resident(h.Name, now.Name) == "",
		"%s took the provider ID of a host that is not Ready for it alone", now.Name)
}

func (w *world) checkState(old, now *infrav1.PhysicalHost) {
	p, from, to := w.passes[now.Name], stageOf(old), stageOf(now)
	if from == to {
		if from == runFailure {
			w.must(old.Status.ErrorMessage == now.Status.ErrorMessage, "a run failure changed its message")
		}
		if f := w.facts(old, p.views[0], nil); p.seen != nil && f.up != (p.seen.Err == nil) && slices.Contains(lastsThroughFaults, from) {
			w.reach(outlasting(from))
		}
		return
	}
	w.logf("  %s goes from %s to %s", now.Name, from, to)
	p.moved = true
	for _, v := range p.views {
		f := w.facts(old, v, p.seen)
		for _, r := range applicable(from, f) {
			if r.to != to {
				continue
			}
			w.reach(r.starting(from))
			if from == deploying && w.early[now.UID] && f.claimed {
				w.reach(held(to))
			}
			w.early[now.UID] = f.provisioned || f.failed
			return
		}
	}
	w.must(false, "no rule leads from %s to %s, given %+v", from, to, w.facts(old, p.views[0], p.seen))
}

func (w *world) checkReport(old, now *infrav1.PhysicalHost) {
	model := modelOf(now)
	for _, v := range w.passes[now.Name].views {
		if w.genuine(old, reportKey, v) && w.signedModel(old) == model {
			w.reported[now.UID], w.accepted[[2]string{now.Name, model}] = true, true
			return
		}
	}
	// A host that has lost its status may get a report back that it had.
	restored := modelOf(old) == "" && w.accepted[[2]string{now.Name, model}]
	w.must(model == modelOf(old) || restored, "the report became %q without a genuine signal", model)
}

// checkStatus checks what must hold of any status that is written.
func (w *world) checkStatus(old, now *infrav1.PhysicalHost) {
	s, at, claimed := &now.Status, stageOf(now), now.Spec.ConsumerRef != nil
	failed := at == bmcError || at == runFailure
	w.must(s.Ready == (at != brandNew && !failed) && failed == (s.ErrorMessage != ""), "%s has ready=%t and the message %q", at, s.Ready, s.ErrorMessage)
	w.must(claimed || s.InspectionPhase == "" && s.InspectionTimestamp == nil && s.DeployingTimestamp == nil, "an unclaimed host has traces of a run")
	w.must(s.Bootstrap != nil || old.Status.Bootstrap == nil, "status.bootstrap was dropped")
	w.must(!claimed || w.reported[now.UID] || s.InspectionPhase != "Complete", "the inspection is complete without a report")

	for _, c := range s.Conditions {
		inPlay := c.Type == "ServerIdentified" && c.Status == "False"
		w.must(inPlay || slices.Contains([]string{"RedfishConnectionReady", "HostAvailable", "HostInspected"}, c.Type), "there is a condition %s", c.Type)
		w.must(c.Reason != "" && (c.Status == "True" || c.Message != ""), "%s lacks a reason or a message", c.Type)
	}
	expect := func(conditionType, want string) {
		got := condition(now, conditionType)
		w.must(got == want, "%s is %q, not %s", conditionType, got, want)
	}
	if claimed {
		expect("HostAvailable", "False/HostClaimed")
	} else {
		expect("HostAvailable", "True/HostAvailable")
	}
	if w.reported[now.UID] {
		expect("HostInspected", "True/HostInspected")
	} else if !claimed && slices.Contains(underClaim, stageOf(old)) {
		expect("HostInspected", "False/HostReleased")
	}
	if seen := w.passes[now.Name].seen; seen == nil {
		expect("RedfishConnectionReady", condition(old, "RedfishConnectionReady"))
	} else if seen.Err == nil {
		expect("RedfishConnectionReady", "True/RedfishConnected")
	} else {
		expect("RedfishConnectionReady", "False/"+seen.Err.Reason)
	}
}

// checkRemovals lets a genuine signal go only once it has had its effect, or can have none.
func (w *world) checkRemovals(old, now *infrav1.PhysicalHost) {
	p, at := w.passes[now.Name], stageOf(old)
	for _, key := range signalKeys {
		if _, kept := now.Annotations[key]; kept || slices.ContainsFunc(p.views, func(v view) bool { return !w.genuine(old, key, v) }) {
			continue
		}
		f, lost := w.facts(old, p.views[0], p.seen), false
		switch key {
		case requestKey:
			lost = !p.moved && (at == inUse && f.request == "inspect" || at == inspecting && f.request != "inspect")
		case reportKey:
			lost = modelOf(old) != w.signedModel(old)
		default:
			lost = awaitsOutcome(at, f)
		}
		w.must(!lost, "the genuine signal %s=%s was lost in %s", key, old.Annotations[key], at)
	}
}

// checkCalmPass checks that a pass which nothing hindered left nothing undone.
func (w *world) checkCalmPass(before *infrav1.PhysicalHost, p *pass) {
	f, now := w.facts(before, p.views[0], p.seen), w.host(before.Name)
	if due := applicable(stageOf(before), f); len(due) > 0 {
		w.must(p.moved, "the host did not follow the rule %q", due[0].starting(stageOf(before)))
	}
	f.reported = w.reported[now.UID]
	for _, key := range signalKeys {
		held := (key == provisionedKey || key == failedKey) && w.genuine(before, key, p.views[0]) && awaitsOutcome(stageOf(now), f)
		s, present := signalOn(now, key)
		w.must(held || !present && s.binding == "", "%s or its binding was left on the host", key)
	}
}

func isPaused(h *infrav1.PhysicalHost) bool {
	return metav1.HasAnnotation(h.ObjectMeta, clusterv1.PausedAnnotation)
}

// condition returns the status and reason, or nothing for a condition that is not set.
func condition(h *infrav1.PhysicalHost, conditionType string) string {
	if c := meta.FindStatusCondition(h.Status.Conditions, conditionType); c != nil {
		return string(c.Status) + "/" + c.Reason
	}
	return ""
}

// Each report has a model of its own, by which it is known.
func modelOf(h *infrav1.PhysicalHost) string {
	if h.Status.InspectionReport == nil {
		return ""
	}
	return h.Status.InspectionReport.Model
}

func modelIn(report string) string {
	var content struct{ Model string }
	_ = json.Unmarshal([]byte(report), &content) // No report has no model.
	return content.Model
}
