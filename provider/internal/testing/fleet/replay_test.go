package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// replayWidth is how many requests a replay has under way. More are no quicker.
const replayWidth = 32

// replay sends the writes that succeeded to the testEnv's API server, as quickly as it
// takes them, and returns the time for that. It reads and watches nothing, and keeps
// the order only among the writes to one object.
func (s *testEnv) replay(config *rest.Config, requests []request) time.Duration {
	var objects []string
	writes := map[string][]request{}
	for _, r := range requests {
		if r.isWrite() && r.Status < http.StatusMultipleChoices {
			object := s.unlock(&r)
			if writes[object] == nil {
				objects = append(objects, object)
			}
			writes[object] = append(writes[object], r)
		}
	}
	client, err := rest.HTTPClientFor(config)
	require.NoError(s.t, err)
	var group errgroup.Group
	group.SetLimit(replayWidth)
	start := time.Now()
	for _, object := range objects {
		group.Go(func() error {
			for _, r := range writes[object] {
				if err := send(client, config.Host, r); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(s.t, group.Wait())
	return time.Since(start)
}

// unlock takes the versions and UIDs of another API server out of a write, and
// returns the path of its object.
func (s *testEnv) unlock(r *request) string {
	if r.Method == http.MethodDelete {
		r.Body = nil
		return r.Path
	}
	var name string
	if r.ContentType == runtime.ContentTypeProtobuf {
		codec := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
		object, err := runtime.Decode(codec, r.Body)
		require.NoError(s.t, err)
		metadata := object.(metav1.Object)
		metadata.SetResourceVersion("")
		metadata.SetUID("")
		name = metadata.GetName()
		r.Body, err = runtime.Encode(codec, object)
		require.NoError(s.t, err)
	} else {
		var object map[string]any
		require.NoError(s.t, json.Unmarshal(r.Body, &object))
		metadata, _ := object["metadata"].(map[string]any)
		delete(metadata, "resourceVersion")
		name, _ = metadata["name"].(string)
		r.Body, _ = json.Marshal(object) // It has just been JSON.
	}
	if r.Method == http.MethodPost {
		return path.Join(r.Path, name)
	}
	return strings.TrimSuffix(r.Path, "/status")
}

func send(client *http.Client, api string, r request) error {
	again, err := http.NewRequest(r.Method, strings.TrimRight(api, "/")+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return err
	}
	again.Header.Set("Content-Type", r.ContentType)
	again.Header.Set("Accept", r.Accept)
	response, err := client.Do(again)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %q", r.Method, r.Path, response.Status, answer)
	}
	return err
}
