/* In forms.h a parameter's name implies its type, so one list of names gives both a prototype and a call. */
#pragma once

typedef void *to_type, *stream_type, *event_type, *start_event_type, *stop_event_type, *handle_type, *arguments_type,
    *extra_type, *result_type, *options_type, *values_type, *more_options_type, *more_values_type, *pitch_result_type;
typedef const void *from_type, *function_type, *image_type, *driver_copy_3d_type;
typedef const char *text_type;
typedef void **function_result_type, **targets_type, **sources_type;
typedef const size_t *sizes_type;
typedef size_t bytes_type, count_type, offset_type, width_type, height_type, pitch_type, to_pitch_type, from_pitch_type,
    x_type, y_type, from_x_type, from_y_type, shared_type, attribute_count_type;
typedef int kind_type, value_type, to_device_type, from_device_type, mode_type, devices_type;
typedef unsigned flags_type, shared32_type, grid_x_type, grid_y_type, grid_z_type, block_x_type, block_y_type,
    block_z_type, levels_type, element_bytes_type, option_count_type, more_option_count_type, mask32_type, value32_type;
typedef uint64_t flags64_type, value64_type, mask64_type;
typedef unsigned char value8_type;
typedef unsigned short value16_type;
typedef struct hip_dim3 grid_type, block_type;
typedef struct hip_extent extent_type;
typedef struct hip_pitched pitched_type;
typedef const struct hip_channels *channels_type;
typedef const struct hip_array_2d *array_2d_type;
typedef const struct hip_array_3d *array_3d_type;
typedef const struct hip_copy_3d *copy_3d_type;
typedef const struct hip_peer_copy_3d *peer_copy_type;
typedef const struct hip_batched_copy_3d *batch_type;
typedef const struct hip_driver_copy_2d *driver_copy_2d_type;
typedef const struct hip_device_launch *launches_type;
typedef const struct hip_module_device_launch *module_launches_type;
typedef const struct hip_launch_config *config_type;
typedef const struct hip_module_launch_config *module_config_type;

#define TYPED_0() void
#define TYPED_1(name) name##_type name
#define TYPED_2(name, ...) TYPED_1(name), TYPED_1(__VA_ARGS__)
#define TYPED_3(name, ...) TYPED_1(name), TYPED_2(__VA_ARGS__)
#define TYPED_4(name, ...) TYPED_1(name), TYPED_3(__VA_ARGS__)
#define TYPED_5(name, ...) TYPED_1(name), TYPED_4(__VA_ARGS__)
#define TYPED_6(name, ...) TYPED_1(name), TYPED_5(__VA_ARGS__)
#define TYPED_7(name, ...) TYPED_1(name), TYPED_6(__VA_ARGS__)
#define TYPED_8(name, ...) TYPED_1(name), TYPED_7(__VA_ARGS__)
#define TYPED_9(name, ...) TYPED_1(name), TYPED_8(__VA_ARGS__)
#define TYPED_10(name, ...) TYPED_1(name), TYPED_9(__VA_ARGS__)
#define TYPED_11(name, ...) TYPED_1(name), TYPED_10(__VA_ARGS__)
#define TYPED_12(name, ...) TYPED_1(name), TYPED_11(__VA_ARGS__)
#define TYPED_13(name, ...) TYPED_1(name), TYPED_12(__VA_ARGS__)
#define TYPED_14(name, ...) TYPED_1(name), TYPED_13(__VA_ARGS__)
#define TYPED_FOR(none, a, b, c, d, e, f, g, h, i, j, k, l, m, n, count, ...) TYPED_##count
#define PARAMETERS(...) (TYPED_FOR(, ##__VA_ARGS__, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(__VA_ARGS__))
#define AND_STREAM(...) (__VA_ARGS__, stream)
