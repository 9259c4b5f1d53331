package preview

import "image/color"

const (
	cocoKeypoints = 17
	// A keypoint with a lower score is hidden, and its place only a guess.
	minKeypointScore = 0.5
)

// cocoSkeleton joins the nose (0), and the left and right eye (1, 2), ear (3, 4), shoulder (5, 6), elbow (7, 8),
// wrist (9, 10), hip (11, 12), knee (13, 14) and ankle (15, 16).
var cocoSkeleton = [][2]int{
	{0, 1}, {0, 2}, {1, 2}, {1, 3}, {2, 4}, {3, 5}, {4, 6},
	{5, 6}, {5, 7}, {6, 8}, {7, 9}, {8, 10}, {5, 11}, {6, 12},
	{11, 12}, {11, 13}, {12, 14}, {13, 15}, {14, 16},
}

func drawPose(c canvas, keypoints [][3]float32, ink color.RGBA) {
	at := func(i int) point { return point{float64(keypoints[i][0]), float64(keypoints[i][1])} }
	isSeen := func(i int) bool { return keypoints[i][2] >= minKeypointScore }
	for _, bone := range cocoSkeleton {
		if len(keypoints) == cocoKeypoints && isSeen(bone[0]) && isSeen(bone[1]) {
			c.line(at(bone[0]), at(bone[1]), ink)
		}
	}
	for i := range keypoints {
		if isSeen(i) {
			c.dot(c.place(at(i)), stroke, neutral)
		}
	}
}
