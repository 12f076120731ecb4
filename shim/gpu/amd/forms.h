/* The measured functions of HIP. The file that includes this defines
 *
 *     FORM(symbol, name, is_per_thread, tally_kind, (parameters), before, after)
 *
 * `before` and `after` are statements around HIP's own function, and `call` is their struct hip_call. */

/* Whether a function has a twin for programs that are built with one default stream for each thread. */
#define PLAIN(name, ...) FORM(name, #name, false, __VA_ARGS__)
#define TWINS(name, ...) PLAIN(name, __VA_ARGS__) FORM(name##_spt, #name "_spt", true, __VA_ARGS__)

/* `work` and `size` are evaluated only after HIP has accepted the arguments. */
#define TRANSFER(forms, name, names, on, blocks, work)                                                                 \
    forms(name, HS_TALLY_CALL, names, begin_work(call, on), if (has_work(call)) end_work(call, work, blocks))
#define BLOCKING(forms, name, names, work) TRANSFER(forms, name, names, NULL, true, work)
#define QUEUED(forms, name, names, work) TRANSFER(forms, name, AND_STREAM names, stream, false, work)
#define BOTH(forms, name, names, work) BLOCKING(forms, name, names, work) QUEUED(forms, name##Async, names, work)
#define ALLOCATE(name, names, size)                                                                                    \
    PLAIN(name, HS_TALLY_ALLOCATE, names, , if (call->result == HIP_OK) call->allocated_bytes = size)
#define FREE(name, names) PLAIN(name, HS_TALLY_FREE, names, , )

/* clang-format off */

/* Kernels */
#define LAUNCH(forms, name, names, stop, ...)                                                                          \
    forms(name, HS_TALLY_CALL, names, begin_launch(call, __VA_ARGS__), end_launch(call, stop))
#define STUB(function, grid, block, shared, stream) (struct launch){function, false, grid, block, shared, stream}
#define LOADED(function, grid, block, shared, stream) (struct launch){function, true, grid, block, shared, stream}
#define GRID ((struct hip_dim3){grid_x, grid_y, grid_z})
#define BLOCK ((struct hip_dim3){block_x, block_y, block_z})
#define MODULE_NAMES(...) (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, __VA_ARGS__)

LAUNCH(TWINS, hipLaunchKernel, (function, grid, block, arguments, shared, stream), NULL,
       STUB(function, grid, block, shared, stream))
LAUNCH(TWINS, hipLaunchCooperativeKernel, (function, grid, block, arguments, shared32, stream), NULL,
       STUB(function, grid, block, shared32, stream))
LAUNCH(PLAIN, hipExtLaunchKernel, (function, grid, block, arguments, shared, stream, start_event, stop_event, flags),
       stop_event, STUB(function, grid, block, shared, stream))
LAUNCH(PLAIN, hipLaunchKernelExC, (config, function, arguments), NULL,
       config ? STUB(function, config->grid, config->block, config->shared, config->stream) : (struct launch){0})
LAUNCH(PLAIN, hipLaunchByPtr, (function), NULL, pop_configuration(function))
PLAIN(hipConfigureCall, HS_TALLY_CALL, (grid, block, shared, stream), ,
      if (call->result == HIP_OK) push_configuration(STUB(NULL, grid, block, shared, stream)))
LAUNCH(PLAIN, hipModuleLaunchKernel, MODULE_NAMES(shared32, stream, arguments, extra), NULL,
       LOADED(function, GRID, BLOCK, shared32, stream))
LAUNCH(PLAIN, hipModuleLaunchCooperativeKernel, MODULE_NAMES(shared32, stream, arguments), NULL,
       LOADED(function, GRID, BLOCK, shared32, stream))
LAUNCH(PLAIN, hipDrvLaunchKernelEx, (module_config, function, arguments, extra), NULL,
       module_config ? LOADED(function, module_config->grid, module_config->block, module_config->shared,
                              module_config->stream) : (struct launch){0})

/* These give the grid in threads, and have C++ linkage in some versions. */
#define THREAD_LAUNCH(name, mangled, ...)                                                                              \
    THREAD_LAUNCH_AS(name, #name, __VA_ARGS__) THREAD_LAUNCH_AS(mangled, #name, __VA_ARGS__)
#define THREAD_LAUNCH_AS(symbol, name, ...)                                                                            \
    FORM(symbol, name, false, HS_TALLY_CALL, MODULE_NAMES(shared, stream, arguments, extra, __VA_ARGS__),              \
         begin_launch(call, LOADED(function, blocks_for(GRID, BLOCK), BLOCK, shared, stream)),                         \
         end_launch(call, stop_event))
/* NOLINTBEGIN(bugprone-reserved-identifier) */
THREAD_LAUNCH(hipExtModuleLaunchKernel,
              _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j,
              start_event, stop_event, flags)
THREAD_LAUNCH(hipHccModuleLaunchKernel,
              _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_,
              start_event, stop_event)
/* NOLINTEND(bugprone-reserved-identifier) */

#define DEVICE_LAUNCHES(name, list, style)                                                                             \
    PLAIN(name, HS_TALLY_CALL, (list, devices, flags),                                                                 \
          struct bracket brackets[MOST_DEVICES];                                                                       \
          int count = list && devices <= MOST_DEVICES ? devices : 0;                                                   \
          for (int i = 0; i < count; i++)                                                                              \
              open_launch(call, &brackets[i],                                                                          \
                          style(list[i].function, list[i].grid, list[i].block, list[i].shared, list[i].stream)),       \
          for (int i = 0; i < count; i++) close_launch(call, &brackets[i]))
DEVICE_LAUNCHES(hipLaunchCooperativeKernelMultiDevice, launches, STUB)
DEVICE_LAUNCHES(hipExtLaunchMultiKernelMultiDevice, launches, STUB)
DEVICE_LAUNCHES(hipModuleLaunchCooperativeKernelMultiDevice, module_launches, LOADED)

QUEUED(TWINS, hipGraphLaunch, (handle), WORK(GRAPH, 0))

/* Copies. An address of NULL stands for an array or a symbol, which is on the device. */
BOTH(TWINS, hipMemcpy, (to, from, bytes, kind), copy(kind, to, from, bytes))
TRANSFER(PLAIN, hipMemcpyWithStream, (to, from, bytes, kind, stream), stream, true, copy(kind, to, from, bytes))
BOTH(PLAIN, hipMemcpyHtoD, (to, from, bytes), WORK(COPY_H2D, bytes))
BOTH(PLAIN, hipMemcpyDtoH, (to, from, bytes), WORK(COPY_D2H, bytes))
BOTH(PLAIN, hipMemcpyDtoD, (to, from, bytes), WORK(COPY_D2D, bytes))
BOTH(PLAIN, hipMemcpyPeer, (to, to_device, from, from_device, bytes), peer(to_device, from_device, bytes))
BOTH(TWINS, hipMemcpyToSymbol, (to, from, bytes, offset, kind), copy(kind, NULL, from, bytes))
BOTH(TWINS, hipMemcpyFromSymbol, (to, from, bytes, offset, kind), copy(kind, to, NULL, bytes))
BOTH(PLAIN, hipMemcpyHtoA, (to, offset, from, bytes), WORK(COPY_H2D, bytes))
BOTH(PLAIN, hipMemcpyAtoH, (to, from, offset, bytes), WORK(COPY_D2H, bytes))
BLOCKING(PLAIN, hipMemcpyDtoA, (to, offset, from, bytes), WORK(COPY_D2D, bytes))
BLOCKING(PLAIN, hipMemcpyAtoD, (to, from, offset, bytes), WORK(COPY_D2D, bytes))
BLOCKING(PLAIN, hipMemcpyAtoA, (to, x, from, from_x, bytes), WORK(COPY_D2D, bytes))
BLOCKING(PLAIN, hipMemcpyToArray, (to, x, y, from, bytes, kind), copy(kind, NULL, from, bytes))
BLOCKING(TWINS, hipMemcpyFromArray, (to, from, x, y, bytes, kind), copy(kind, to, NULL, bytes))
BOTH(TWINS, hipMemcpy2D, (to, to_pitch, from, from_pitch, width, height, kind), copy(kind, to, from, width * height))
BOTH(TWINS, hipMemcpy2DToArray, (to, x, y, from, pitch, width, height, kind), copy(kind, NULL, from, width * height))
BOTH(TWINS, hipMemcpy2DFromArray, (to, pitch, from, x, y, width, height, kind), copy(kind, to, NULL, width * height))
BLOCKING(PLAIN, hipMemcpy2DArrayToArray, (to, x, y, from, from_x, from_y, width, height, kind),
         WORK(COPY_D2D, width * height))
BOTH(PLAIN, hipMemcpyParam2D, (driver_copy_2d), work_of_driver_2d(driver_copy_2d))
BLOCKING(PLAIN, hipDrvMemcpy2DUnaligned, (driver_copy_2d), work_of_driver_2d(driver_copy_2d))
BOTH(TWINS, hipMemcpy3D, (copy_3d), work_of_3d(copy_3d))
BOTH(PLAIN, hipMemcpy3DPeer, (peer_copy), work_of_peer_3d(peer_copy))
BOTH(PLAIN, hipDrvMemcpy3D, (driver_copy_3d), work_of_driver_3d(driver_copy_3d))
QUEUED(PLAIN, hipMemcpyBatchAsync, (targets, sources, sizes, count, options, values, attribute_count, result),
       work_of_batch(targets, sources, sizes, count))
QUEUED(PLAIN, hipMemcpy3DBatchAsync, (count, batch, result, flags64), work_of_batch_3d(batch, count))
QUEUED(PLAIN, hipMemPrefetchAsync, (from, bytes, to_device),
       to_device == HIP_CPU_DEVICE ? WORK(MIGRATE_D2H, bytes) : WORK(MIGRATE_H2D, bytes))

/* Memsets */
BOTH(TWINS, hipMemset, (to, value, bytes), WORK(MEMSET, bytes))
BOTH(PLAIN, hipMemsetD8, (to, value8, count), WORK(MEMSET, count))
BOTH(PLAIN, hipMemsetD16, (to, value16, count), WORK(MEMSET, 2 * count))
BOTH(PLAIN, hipMemsetD32, (to, value, count), WORK(MEMSET, 4 * count))
BOTH(TWINS, hipMemset2D, (to, pitch, value, width, height), WORK(MEMSET, width * height))
BOTH(PLAIN, hipMemsetD2D8, (to, pitch, value8, width, height), WORK(MEMSET, width * height))
BOTH(PLAIN, hipMemsetD2D16, (to, pitch, value16, width, height), WORK(MEMSET, 2 * width * height))
BOTH(PLAIN, hipMemsetD2D32, (to, pitch, value32, width, height), WORK(MEMSET, 4 * width * height))
BOTH(TWINS, hipMemset3D, (pitched, value, extent), WORK(MEMSET, volume(extent)))

/* Memory */
ALLOCATE(hipMalloc, (result, bytes), bytes)
ALLOCATE(hipMallocHost, (result, bytes), bytes)
ALLOCATE(hipMemAllocHost, (result, bytes), bytes)
ALLOCATE(hipHostMalloc, (result, bytes, flags), bytes)
ALLOCATE(hipHostAlloc, (result, bytes, flags), bytes)
ALLOCATE(hipMallocManaged, (result, bytes, flags), bytes)
ALLOCATE(hipExtMallocWithFlags, (result, bytes, flags), bytes)
ALLOCATE(hipMallocAsync, (result, bytes, stream), bytes)
ALLOCATE(hipMallocFromPoolAsync, (result, bytes, handle, stream), bytes)
ALLOCATE(hipMemCreate, (result, bytes, options, flags64), bytes)
ALLOCATE(hipMallocPitch, (result, pitch_result, width, height), width * height)
ALLOCATE(hipMemAllocPitch, (result, pitch_result, width, height, element_bytes), width * height)
ALLOCATE(hipMalloc3D, (result, extent), volume(extent))
ALLOCATE(hipMallocArray, (result, channels, width, height, flags),
         array_bytes(channel_bytes(channels), (struct hip_extent){width, height, 0}))
ALLOCATE(hipMalloc3DArray, (result, channels, extent, flags), array_bytes(channel_bytes(channels), extent))
ALLOCATE(hipMallocMipmappedArray, (result, channels, extent, levels, flags),
         array_bytes(channel_bytes(channels), extent))
#define FORMATTED_BYTES(array, depth)                                                                                  \
    array_bytes(format_bytes(array->format) * array->channels, (struct hip_extent){array->width, array->height, depth})
ALLOCATE(hipArrayCreate, (result, array_2d), FORMATTED_BYTES(array_2d, 0))
ALLOCATE(hipArray3DCreate, (result, array_3d), FORMATTED_BYTES(array_3d, array_3d->depth))
ALLOCATE(hipMipmappedArrayCreate, (result, array_3d, levels), FORMATTED_BYTES(array_3d, array_3d->depth))
FREE(hipFree, (handle))
FREE(hipFreeHost, (handle))
FREE(hipHostFree, (handle))
FREE(hipFreeAsync, (handle, stream))
FREE(hipMemRelease, (handle))
FREE(hipFreeArray, (handle))
FREE(hipArrayDestroy, (handle))
FREE(hipFreeMipmappedArray, (handle))
FREE(hipMipmappedArrayDestroy, (handle))
PLAIN(hipHostRegister, HS_TALLY_CALL, (handle, bytes, flags), , )
PLAIN(hipHostUnregister, HS_TALLY_CALL, (handle), , )

/* Waiting */
#define ON_STREAM(forms, name, tally_kind, names, link_kind, event)                                                    \
    forms(name, tally_kind, names, begin_link(call, stream, link_kind), end_link(call, link_kind, event))
PLAIN(hipDeviceSynchronize, HS_TALLY_SYNC_DEVICE, (), begin_link(call, NULL, HS_LINK_AWAIT_DEVICE),
      end_link(call, HS_LINK_AWAIT_DEVICE, NULL))
PLAIN(hipCtxSynchronize, HS_TALLY_SYNC_DEVICE, (), , )
ON_STREAM(TWINS, hipStreamSynchronize, HS_TALLY_SYNC_STREAM, (stream), HS_LINK_AWAIT_STREAM, NULL)
ON_STREAM(TWINS, hipStreamQuery, HS_TALLY_CALL, (stream), HS_LINK_POLL_STREAM, NULL)
ON_STREAM(TWINS, hipStreamWaitEvent, HS_TALLY_STREAM_WAIT, (stream, event, flags), HS_LINK_STREAM_WAIT, event)
ON_STREAM(TWINS, hipEventRecord, HS_TALLY_CALL, (event, stream), HS_LINK_MARK, event)
ON_STREAM(PLAIN, hipEventRecordWithFlags, HS_TALLY_CALL, (event, stream, flags), HS_LINK_MARK, event)
PLAIN(hipEventSynchronize, HS_TALLY_SYNC_EVENT, (event), , link_event(call, event))
PLAIN(hipEventQuery, HS_TALLY_CALL, (event), , link_event(call, event))
PLAIN(hipStreamWaitValue32, HS_TALLY_STREAM_WAIT, (stream, handle, value32, flags, mask32), , )
PLAIN(hipStreamWaitValue64, HS_TALLY_STREAM_WAIT, (stream, handle, value64, flags, mask64), , )

/* State that the back end follows, even while the measurement is paused */
#define CAPTURE(forms, name, names)                                                                                    \
    forms(name, HS_TALLY_CALL, names, add_capture(stream_id(call, stream)),                                            \
          if (call->result != HIP_OK) remove_capture(stream_id(call, stream)))
#define LOAD_MODULE(name, names, keep) PLAIN(name, HS_TALLY_CALL, names, , if (call->result == HIP_OK) keep)
CAPTURE(TWINS, hipStreamBeginCapture, (stream, mode))
CAPTURE(PLAIN, hipStreamBeginCaptureToGraph, (stream, handle, options, values, count, mode))
/* After any other error the capture is over too. */
TWINS(hipStreamEndCapture, HS_TALLY_CALL, (stream, result), ,
      if (call->result != HIP_INVALID_VALUE && call->result != HIP_CAPTURE_WRONG_THREAD)
          remove_capture(stream_id(call, stream)))
PLAIN(hipStreamDestroy, HS_TALLY_CALL, (stream), , if (call->result == HIP_OK) remove_capture(stream_id(call, stream)))
PLAIN(hipDeviceReset, HS_TALLY_CALL, (), if (begin_own_calls(call)) forget_device(call->core, call->device), )
LOAD_MODULE(hipModuleLoad, (result, text), dump_file(call->core, text))
LOAD_MODULE(hipModuleLoadData, (result, image), dump_image(call->core, image))
LOAD_MODULE(hipModuleLoadDataEx, (result, image, option_count, options, values), dump_image(call->core, image))
LOAD_MODULE(hipLibraryLoadData,
            (result, image, options, values, option_count, more_options, more_values, more_option_count),
            dump_image(call->core, image))
LOAD_MODULE(hipLibraryLoadFromFile,
            (result, text, options, values, option_count, more_options, more_values, more_option_count),
            dump_file(call->core, text))
LOAD_MODULE(hipModuleGetFunction, (function_result, handle, text), name_function(call->core, *function_result, text))

/* clang-format on */
