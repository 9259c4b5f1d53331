// What Go hands to the kernels of nms, for one row of a plan.Suppression.
#ifndef STREAMD_SUPPRESSION_H
#define STREAMD_SUPPRESSION_H

#include <stddef.h>
#include <stdint.h>

enum { BLOCK_BOXES = 32, BUCKETS = 128 };

typedef struct {
    int32_t type;
    ptrdiff_t first, step, stride;
} Field;

// Box is plan.Box.
typedef struct {
    float corners[4], score;
    int32_t label, index;
} Box;

// Block holds kept boxes of the classes that share a bucket, a value to a lane.
typedef struct {
    float corners[4][BLOCK_BOXES], area[BLOCK_BOXES];
    int32_t label[BLOCK_BOXES], count, next, unused[14];
} Block;

typedef struct {
    Field boxes, scores;
    int32_t count, centered, score_count, objectness, last_threshold, agnostic, max_candidates, max_detections;
    float least_threshold, iou;
    size_t candidates, keys, blocks; // offsets into the scratch
} Suppression;

typedef struct {
    const Suppression *suppression;
    const uint8_t *boxes, *scores;
    const int32_t *classes;
    const float *thresholds;
    uint8_t *scratch;
    Box *kept;
} Selection;

// It returns how many boxes it keeps.
typedef int SuppressionKernel(const Selection *selection);

#endif
