//! The order in which the paths of a warp take turns.
//!
//! nvcc puts unlikely branches after the place where they rejoin. In the order of the text, the other lanes would run
//! on alone, and the counters would see two half-empty warps. So an instruction's turn comes after that of everything
//! that leads to it, other than around a loop, and otherwise follows the text.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::interpreter::instructions::{Instruction, Operation};

/// Sets the turn of each instruction that can be reached. The last must be an exit.
pub fn assign(instructions: &mut [Instruction]) {
    let forward = forward_edges(instructions);
    let mut waiting = vec![0; instructions.len()];
    forward.iter().flatten().flatten().for_each(|&to| waiting[to] += 1);
    let (mut ready, mut turn) = (BinaryHeap::from([Reverse(0)]), 0);
    while let Some(Reverse(index)) = ready.pop() {
        instructions[index].turn = turn;
        turn += 1;
        for to in forward[index].into_iter().flatten() {
            waiting[to] -= 1;
            ready.extend((waiting[to] == 0).then_some(Reverse(to)));
        }
    }
}

/// Where control can go from each instruction, without the edges that close loops.
fn forward_edges(instructions: &[Instruction]) -> Vec<[Option<usize>; 2]> {
    let successors = |index: usize| {
        let Instruction { operation, guard, .. } = &instructions[index];
        let falls_through = guard.is_some() || !matches!(operation, Operation::Branch(_) | Operation::Exit);
        [
            falls_through.then_some(index + 1),
            if let Operation::Branch(target) = operation { Some(*target) } else { None },
        ]
    };
    let mut edges = vec![[None; 2]; instructions.len()];
    let (mut seen, mut on_trail) = (vec![false; edges.len()], vec![false; edges.len()]);
    // A depth-first search: each instruction on the trail, with how many of its successors have been followed.
    let mut trail = vec![(0, 0)];
    while let Some((index, followed)) = trail.pop() {
        (seen[index], on_trail[index]) = (true, followed < 2);
        if followed < 2 {
            trail.push((index, followed + 1));
            edges[index][followed] = successors(index)[followed].filter(|&to| !on_trail[to]);
            trail.extend(edges[index][followed].filter(|&to| !seen[to]).map(|to| (to, 0)));
        }
    }
    edges
}
