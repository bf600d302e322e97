//! Graphs of kernels.

use std::{
    ffi::{c_uint, c_ulonglong, c_void},
    ptr, slice,
};

use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUgraph, CUgraphExec, CUgraphInstantiate_flags, CUgraphNode, CUkernelNodeAttrID,
    CUkernelNodeAttrValue, CUresult::*, CUstream,
};
use evsharp_cuda::driver::Launch;

use crate::{
    call::{Outcome, State, entry_points, new_handle},
    timeline::Work,
};

#[derive(Clone)]
pub struct Node {
    handle: usize,
    function: usize,
    launch: Launch,
    /// The positions of the nodes that it follows.
    after: Vec<usize>,
}

impl Node {
    /// The function may have been unloaded, or its limit lowered, since the node was added.
    fn check_function(&self, state: &mut State) -> Outcome {
        let allowed = state.functions.get(ptr::without_provenance_mut::<()>(self.function)).shared_bytes;
        if self.launch.shared_bytes <= allowed { Ok(()) } else { Err(CUDA_ERROR_INVALID_VALUE) }
    }
}

/// # Safety
/// `extra` must be null, or keys and values that end with a null key.
unsafe fn arguments(mut extra: *mut *mut c_void) -> Vec<u8> {
    let (mut buffer, mut size) = (ptr::dangling(), 0);
    // SAFETY: the caller's promise, and what cuda.h says of each key's value.
    unsafe {
        while !extra.is_null() && !(*extra).is_null() {
            match ((*extra).addr(), *extra.add(1)) {
                (1, value) => buffer = value.cast_const().cast(),
                (2, value) => size = *value.cast::<usize>(),
                (key, _) => panic!("{key} is not a launch parameter"),
            }
            extra = extra.add(2);
        }
        slice::from_raw_parts(buffer, size).to_vec()
    }
}

entry_points! {
    #[needs(Context)]
    fn cuGraphCreate(state, graph: *mut CUgraph, flags: c_uint) {
        assert_eq!(flags, 0);
        *graph = state.graphs.add(Vec::new());
    }

    #[needs(Context)]
    fn cuGraphDestroy(state, graph: CUgraph) {
        state.graphs.remove(graph);
    }

    #[needs(Context)]
    fn cuGraphAddKernelNode_v2(
        state, handle: *mut CUgraphNode, graph: CUgraph,
        dependencies: *const CUgraphNode, count: usize, parameters: *const CUDA_KERNEL_NODE_PARAMS,
    ) {
        let (nodes, mut after) = (state.graphs.get(graph), Vec::new());
        for dependency in (0..count).map(|index| (*dependencies.add(index)).addr()) {
            let position = nodes.iter().position(|node| node.handle == dependency).expect("not a node of this graph");
            assert!(!after.contains(&position), "a dependency is given twice");
            after.push(position);
        }
        let given = &*parameters;
        assert!(given.kernelParams.is_null(), "the stand-in takes arguments only as one buffer");
        let function = state.functions.get(given.func);
        let launch = Launch {
            ptx: function.ptx,
            kernel: function.name.clone(),
            grid: [given.gridDimX, given.gridDimY, given.gridDimZ],
            block: [given.blockDimX, given.blockDimY, given.blockDimZ],
            shared_bytes: given.sharedMemBytes as usize,
            arguments: arguments(given.extra),
            accesses: Vec::new(),
        };
        if let Err(refusal) = state.memory.check(&launch) {
            eprintln!("stand-in: {refusal}");
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        *handle = new_handle();
        let node = Node { handle: (*handle).addr(), function: given.func.addr(), launch, after };
        node.check_function(state)?;
        state.graphs.get(graph).push(node);
    }

    #[needs(Context)]
    fn cuGraphKernelNodeSetAttribute(
        _state, _node: CUgraphNode, attribute: CUkernelNodeAttrID, value: *const CUkernelNodeAttrValue,
    ) {
        // A priority promises no order, so nothing here follows it.
        assert!(attribute == CUkernelNodeAttrID::CU_LAUNCH_ATTRIBUTE_PRIORITY && (*value).priority <= 0);
    }

    #[needs(Context)]
    fn cuGraphInstantiateWithFlags(state, executable: *mut CUgraphExec, graph: CUgraph, flags: c_ulonglong) {
        let nodes = state.graphs.get(graph).clone();
        assert_eq!(flags & !(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0 as c_ulonglong), 0);
        assert!(!nodes.is_empty(), "the documentation does not say what an empty graph does");
        *executable = state.executables.add(nodes);
    }

    #[needs(Context)]
    fn cuGraphUpload(state, executable: CUgraphExec, stream: CUstream) {
        state.executables.get(executable);
        state.queue(stream, Work::Nothing, None);
    }

    #[needs(Context)]
    fn cuGraphLaunch(state, executable: CUgraphExec, stream: CUstream) {
        let nodes = state.executables.get(executable).clone();
        nodes.iter().try_for_each(|node| node.check_function(state))?;
        let (start, mut steps) = (*state.streams.get(stream), Vec::new());
        for Node { launch, after, .. } in nodes {
            let after = after.into_iter().map(|position| steps[position]).chain(start);
            steps.push(state.timeline.add(Work::Kernel(launch), after));
        }
        state.queue(stream, Work::Nothing, steps);
    }

    #[needs(Context)]
    fn cuGraphExecDestroy(state, executable: CUgraphExec) {
        state.executables.remove(executable);
    }
}
