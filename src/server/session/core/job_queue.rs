//! The slow work that a session has yet to do. One job runs at a time, in the order asked, so none
//! starves another and a session never has more than one extra screen in memory.

use std::collections::VecDeque;

use super::event::{ClientId, RequestId};
use crate::server::output::AskedQuery;
use crate::server::session::request::CaptureRequest;

/// A job that has been asked for, with who is to get its result.
#[derive(Clone, Debug, PartialEq)]
pub enum QueuedJob {
    Replay(ClientId),
    Capture(RequestId, CaptureRequest),
    Search(RequestId),
    Answer(Vec<AskedQuery>),
    Evict,
    ForgetScreen,
}

impl QueuedJob {
    pub fn is_for(&self, request: RequestId) -> bool {
        matches!(self, Self::Capture(id, _) | Self::Search(id) if *id == request)
    }

    pub fn is_answer(&self) -> bool {
        matches!(self, Self::Answer(_))
    }
}

/// The queue of jobs.
#[derive(Default)]
pub struct JobQueue {
    queued: VecDeque<QueuedJob>,
    running: Option<QueuedJob>,
}

impl JobQueue {
    pub fn push(&mut self, task: QueuedJob) {
        self.queued.push_back(task);
    }

    /// Does nothing if that task is queued or running already.
    pub fn ensure(&mut self, task: QueuedJob) {
        if !self.tasks().any(|other| *other == task) {
            self.push(task);
        }
    }

    pub fn answer(&mut self, queries: Vec<AskedQuery>) {
        if !queries.is_empty() {
            self.push(QueuedJob::Answer(queries));
        }
    }

    pub fn tasks(&self) -> impl Iterator<Item = &QueuedJob> {
        self.running.iter().chain(&self.queued)
    }

    /// The queries that the server has yet to answer.
    pub fn queries(&self) -> impl Iterator<Item = &AskedQuery> {
        self.tasks()
            .flat_map(|task| if let QueuedJob::Answer(queries) = task { &queries[..] } else { &[] })
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// The next task, unless one is running.
    pub fn start(&mut self) -> Option<QueuedJob> {
        if self.is_running() {
            return None;
        }
        self.running = self.queued.pop_front();
        self.running.clone()
    }

    pub fn finish(&mut self) -> Option<QueuedJob> {
        self.running.take()
    }

    /// Drops and returns the tasks that `is_unwanted` picks, running or not.
    pub fn cancel(&mut self, is_unwanted: impl Fn(&QueuedJob) -> bool) -> Vec<QueuedJob> {
        let running = self.running.take_if(|task| is_unwanted(task));
        let (cancelled, kept): (VecDeque<_>, _) = self.queued.drain(..).partition(is_unwanted);
        self.queued = kept;
        running.into_iter().chain(cancelled).collect()
    }
}
