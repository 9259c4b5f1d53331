package test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

func TestHeadsFollowTheirRowsOfABatch(t *testing.T) { checkHeads(t, "cpu") }

// checkHeads has two streams of 64×48 share each request.
// Row r's best candidate is its second, and lies 8r pixels further right.
func checkHeads(t *testing.T, device string) {
	url := stockServer(t)
	reply := func(extras ...float32) func(*client.Message) (outputs, error) {
		return func(request *client.Message) (outputs, error) {
			var values []float32
			for row := range request.Samples {
				for _, value := range slices.Concat([]float32{float32(4 + 4*row), 4, 2, 2, 0.9}, extras) {
					values = append(values, 0, value)
				}
			}
			return outputs{"output0": tensor.Of(values, len(request.Samples), 5+len(extras), 2)}, nil
		}
	}
	serve(t, url, "pose", reply(10, 20, 0.5))
	serve(t, url, "obb", reply(0))
	serve(t, url, "seg", func(request *client.Message) (outputs, error) {
		found, err := reply(1)(request)
		found["output1"] = tensor.Of([]float32{-1, 1}, 2, 1, 1, 1)
		return found, err
	})
	serve(t, url, "classes", func(*client.Message) (outputs, error) {
		return outputs{"y": tensor.Of([]float32{1, 0, 0, 0, 0, 1}, 2, 3)}, nil
	})
	for subject, c := range map[string]struct{ stage, tensor, want string }{
		"pose":    {"nms: {format: yolov8_pose, keypoints: 1}", "keypoints", "[20 40 0.5]"},
		"obb":     {"nms: yolov8_obb", "corners", "[18 10 18 6 14 6 14 10]"},
		"seg":     {"nms: yolov8_seg", "masks", "[678 4 44 4 44 4 44 4 2246]"},
		"classes": {"classify", "classes", "[2]"},
	} {
		out := export(t, configFilef(t, `nats: {url: %q}
device: %s
streams: {a: %q, b: %[3]q}
batches: {both: {streams: [a, b], pipeline: [resize: {width: 32, height: 24}, detect: %s, %s]}}
`, url, device, testmedia.Clip(t, "a.mp4", 1, 10), subject, c.stage))
		result := decode(t, exported(t, out, "b")[0]).Tensors[c.tensor]
		values, _ := result.Float32s()
		got := fmt.Sprint(values)
		if numbers, err := tensor.Values[int32](result); err == nil {
			got = fmt.Sprint(numbers)
		}
		if got != c.want {
			t.Errorf("%s: the second stream has %s", subject, got)
		}
	}
}
