// A plan.Suppression as the kernels read it. Each uint64_t is a device address.
#ifndef STREAMD_CUDA_SUPPRESSION_H
#define STREAMD_CUDA_SUPPRESSION_H

#include <stdint.h>

typedef struct {
    uint64_t first;
    int32_t half, row, step, stride;
} Field;

// Box is plan.Box.
typedef struct {
    float corners[4], score;
    int32_t label, index;
} Box;

typedef struct {
    Field boxes, scores;
    uint64_t classes, thresholds;
    int32_t count, centered, score_count, objectness, last_threshold, agnostic, max_candidates, max_detections;
    float iou;
    // Each row has a count of candidates found, which starts as 0, room for count of them, and key_count keys, a power of two.
    int32_t key_count;
    uint64_t found, candidates, keys;
    // And for its result, a count and room for max_detections.
    uint64_t kept_counts, kept;
} Suppression;

#endif
