//! Turns launches into a CUDA graph.

use std::{ffi::c_void, ptr, sync::Arc};

use cudarc::driver::sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CU_LAUNCH_PARAM_END_AS_INT,
    CUDA_KERNEL_NODE_PARAMS, CUfunction, CUgraph, CUgraphExec, CUgraphInstantiate_flags, CUgraphNode,
    CUkernelNodeAttrID, CUkernelNodeAttrValue,
};
use evsharp_core::Result;

use super::{
    api::{Api, Outcome},
    context::{Context, Owned},
    modules::{Modules, outline},
    order,
    stream::Stream,
};
use crate::driver::Launch;

const BY_PRIORITY: u64 = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0 as u64;

/// Launches with fewer blocks go first. They cannot fill a GPU, so they had better run beside one that can than after it.
const FEW_BLOCKS: u64 = 2048;

/// A graph that is ready to run.
pub type Executable = Owned<CUgraphExec>;

impl Executable {
    /// `modules` must outlive the result.
    pub fn build(context: &Arc<Context>, modules: &Modules, launches: &[Launch]) -> Result<Self> {
        // SAFETY: the two entry points are a pair.
        let graph = unsafe { Owned::new(context, |api, graph| api.cuGraphCreate(graph, 0), Api::cuGraphDestroy) }?;
        let accesses: Vec<_> = launches.iter().map(|launch| launch.accesses.as_slice()).collect();
        let mut nodes = Vec::with_capacity(launches.len());
        for (launch, earlier) in launches.iter().zip(order::edges(&accesses)) {
            let after: Vec<_> = earlier.into_iter().map(|index| nodes[index]).collect();
            let node = add_node(&graph, launch, modules.function(launch)?, &after);
            nodes.push(node.map_err(|failure| failure.note(&outline(launch)))?);
        }
        // SAFETY: the two entry points are a pair, and the graph is alive. The result does not depend on it.
        let executable = unsafe {
            Self::new(
                context,
                |api, executable| api.cuGraphInstantiateWithFlags(executable, graph.handle(), BY_PRIORITY),
                Api::cuGraphExecDestroy,
            )
        }?;
        graph.release()?;
        Ok(executable)
    }

    /// Sends the graph to the GPU, which the first launch would otherwise have to do.
    pub fn upload(&self, stream: &Stream) -> Outcome {
        // SAFETY: both objects are alive.
        self.enter(|api, executable| unsafe { api.cuGraphUpload(executable, stream.handle()) })
    }

    /// # Safety
    /// The modules and the memory that the kernels use must live until they are done.
    pub unsafe fn launch(&self, stream: &Stream) -> Outcome {
        // SAFETY: the caller's promise, and both objects are alive.
        self.enter(|api, executable| unsafe { api.cuGraphLaunch(executable, stream.handle()) })
    }
}

fn add_node(graph: &Owned<CUgraph>, launch: &Launch, func: CUfunction, after: &[CUgraphNode]) -> Outcome<CUgraphNode> {
    // The arguments go as one buffer with its size. Given pointers, the driver would read as much as the kernel takes.
    let key = |key: u32| ptr::without_provenance_mut::<c_void>(key as usize);
    let mut size = launch.arguments.len();
    let mut extra = [
        key(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT),
        launch.arguments.as_ptr().cast_mut().cast(),
        key(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT),
        (&raw mut size).cast(),
        key(CU_LAUNCH_PARAM_END_AS_INT),
    ];
    let parameters = CUDA_KERNEL_NODE_PARAMS {
        func,
        gridDimX: launch.grid[0],
        gridDimY: launch.grid[1],
        gridDimZ: launch.grid[2],
        blockDimX: launch.block[0],
        blockDimY: launch.block[1],
        blockDimZ: launch.block[2],
        sharedMemBytes: u32::try_from(launch.shared_bytes).unwrap_or(u32::MAX),
        kernelParams: ptr::null_mut(),
        extra: if launch.arguments.is_empty() { ptr::null_mut() } else { extra.as_mut_ptr() },
        kern: ptr::null_mut(),
        ctx: ptr::null_mut(),
    };
    let (mut node, first) = (ptr::null_mut(), if after.is_empty() { ptr::null() } else { after.as_ptr() });
    // SAFETY: `after` holds distinct nodes of this graph, and the call copies all that `parameters` points to.
    graph.enter(|api, graph| unsafe {
        api.cuGraphAddKernelNode_v2(&mut node, graph, first, after.len(), &parameters)
    })?;
    if launch.grid.map(u64::from).into_iter().fold(1, u64::saturating_mul) < FEW_BLOCKS {
        let (attribute, urgent) =
            (CUkernelNodeAttrID::CU_LAUNCH_ATTRIBUTE_PRIORITY, CUkernelNodeAttrValue { priority: -1 });
        // SAFETY: the node is alive, and the value is of the attribute's kind.
        graph.enter(|api, _| unsafe { api.cuGraphKernelNodeSetAttribute(node, attribute, &urgent) })?;
    }
    Ok(node)
}
