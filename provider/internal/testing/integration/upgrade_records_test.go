package integration

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// recordsFile has a record on each line. The manager of commit 5bb9d20, the last without
// pins and consent, wrote their objects in runs against envtest and the fake BMC.
// They stand for what is in users' clusters, so they are never edited or made again.
const recordsFile = "testdata/5bb9d20.jsonl"

// record is one moment of one host. Host and machine have its name.
type record struct {
	Name string
	At   time.Time
	MAC  string
	// WasOn is the server's power before BMCWrites, which are all that it had been sent.
	WasOn     bool
	BMCWrites []fakebmc.Request

	Host    *infrav1.PhysicalHost
	Machine *infrav1.Beskar7Machine
	Token   *corev1.Secret
	Report  *corev1.ConfigMap
}

func readRecords(t *testing.T) [][]byte {
	data, err := os.ReadFile(recordsFile)
	require.NoError(t, err)
	return bytes.Split(bytes.TrimSpace(data), []byte("\n"))
}

func decodeRecord(t *testing.T, line []byte) (r record) {
	require.NoError(t, json.Unmarshal(line, &r))
	return r
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

// stored is a record that has been put in the API server. Its node is nil if it has no machine.
type stored struct {
	*server
	node              *node
	token, ownAddress string
	// writes and resets count what the BMC had been sent by then.
	writes, resets int
}

// load stores a record as if it had been made here and now. It changes only the
// namespace, the times, the UIDs, the BMC's address, and the bindings, which cover some of these.
func (s *testEnv) load(line []byte) *stored {
	t, old := s.t, decodeRecord(s.t, line)
	c := &stored{server: s.register(old.Name, func(v *server) {
		v.config.PoweredOn, v.config.NICs[0].MAC, v.report.NICs[0].MACAddress = old.WasOn, old.MAC, old.MAC
		// That manager did not ask for a UUID.
		v.config.UUID = "7d444840-9dc0-11d1-b245-" + strings.ReplaceAll(old.MAC, ":", "")
	})}
	for _, write := range old.BMCWrites {
		request, answer := httptest.NewRequestWithContext(t.Context(), write.Method, write.Path, strings.NewReader(write.Body)), httptest.NewRecorder()
		request.SetBasicAuth(c.config.Username, c.config.Password)
		request.Header.Set("Content-Type", "application/json")
		c.bmc.ServeHTTP(answer, request)
		require.Less(t, answer.Code, http.StatusMultipleChoices, "%v", write)
	}
	c.writes, c.resets, c.ownAddress = len(c.bmc.Writes()), len(c.bmc.Resets()), c.address()

	changes := []string{old.Host.Namespace, s.namespace, string(old.Host.UID), string(c.host.UID), old.Host.Spec.RedfishConnection.Address, c.address()}
	if old.Machine != nil {
		c.node = s.addNode(old.Name)
		changes = append(changes, string(old.Machine.UID), string(c.node.machine.UID), string(old.Machine.OwnerReferences[0].UID), string(c.node.owner.UID))
	}
	age := time.Since(old.At)
	now := decodeRecord(t, []byte(timestamp.ReplaceAllStringFunc(strings.NewReplacer(changes...).Replace(string(line)), func(text string) string {
		const layout = "2006-01-02T15:04:05"
		at, err := time.Parse(layout, text)
		require.NoError(t, err)
		return at.Add(age).Format(layout)
	})))
	for key := range old.Host.Annotations {
		if signal, ok := strings.CutSuffix(key, infrav1.BindingSuffix); ok {
			require.Equal(t, old.Host.Annotations[key], old.binding(signal), "the test binds as that manager did")
			now.Host.Annotations[key] = now.binding(signal)
		}
	}

	s.overwrite(c.host, now.Host)
	if now.Machine != nil {
		s.overwrite(c.node.machine, now.Machine)
	}
	if now.Token != nil {
		c.token = now.Token.StringData["plaintext-token"]
		s.create(now.Token)
	}
	if now.Report != nil {
		s.create(now.Report)
	}
	return c
}

// binding uses nothing of the product, which must go on accepting what it computes.
func (r record) binding(signal string) string {
	digest := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	secret, report := r.Token.StringData, ""
	if signal == infrav1.InspectionResultRefAnnotation {
		report = digest(r.Report.Data["report.json"])
	}
	mac := hmac.New(sha256.New, []byte(secret["plaintext-token"]))
	mac.Write([]byte(strings.Join([]string{
		"beskar7-callback-binding-v1", signal, r.Host.Namespace, r.Host.Name, string(r.Host.UID),
		secret["consumer-uid"], digest(secret["plaintext-boot-nonce"]), report, r.Host.Annotations[signal],
	}, "\x00")))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// overwrite gives an object that has just been created all that was recorded, and rereads it.
func (s *testEnv) overwrite(obj, recorded client.Object) {
	t, deleted := s.t, recorded.GetDeletionTimestamp() != nil
	recorded.SetDeletionTimestamp(nil)
	recorded.SetDeletionGracePeriodSeconds(nil)
	recorded.SetResourceVersion(obj.GetResourceVersion())
	// This stops the API server from recording who wrote which field, which is dear.
	recorded.SetManagedFields([]metav1.ManagedFieldsEntry{{}})
	// The answer to an update has the stored status, which is empty.
	updated := recorded.DeepCopyObject().(client.Object)
	require.NoError(t, env.Client.Update(t.Context(), updated))
	recorded.SetResourceVersion(updated.GetResourceVersion())
	require.NoError(t, env.Client.Status().Update(t.Context(), recorded))
	if deleted {
		s.delete(recorded)
	}
	require.NoError(t, s.reread(obj))
}
