//! The one way in which the server takes a lock.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic costs one client or request, so a lock that was held then must still work for the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
