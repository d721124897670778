//! Watches one GPU through NVML, from a thread of its own, because a failing driver can hang a call.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout};

const SAMPLE_PERIOD: Duration = Duration::from_millis(200);
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
/// How many samples in a row may fail.
const MAX_MISSES: usize = 2;
const IDLE_PERCENT: u32 = 2;
/// What the driver itself may hold. NVML does not list processes of other containers, so memory
/// in use is the surer sign of one.
const IDLE_MIB: u64 = 1024;

/// Always the host's fault.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the GPU cannot be read: {0}")]
pub struct GpuError(String);

pub struct Gpu {
    pub name: String,
    pub uuid: String,
    pub driver: String,
    readings: watch::Receiver<Option<Result<Reading, GpuError>>>,
    extremes: Arc<Mutex<Extremes>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub used_mib: u64,
    pub free_mib: u64,
    pub busy_percent: u32,
    processes: usize,
    power_capped: bool,
}

/// Over the samples of some time.
#[derive(Clone, Copy, Default)]
pub struct Extremes {
    pub peak_mib: u64,
    pub power_capped: bool,
}

impl Reading {
    pub fn is_resting(&self) -> bool {
        self.busy_percent <= IDLE_PERCENT
    }

    /// Whether nothing else uses the card.
    pub fn is_idle(&self) -> bool {
        self.is_resting() && self.processes == 0 && self.used_mib <= IDLE_MIB
    }

    fn of(device: &Device) -> Result<Self, NvmlError> {
        let memory = device.memory_info()?;
        let throttled = device.current_throttle_reasons();
        Ok(Self {
            used_mib: memory.used >> 20,
            free_mib: memory.free >> 20,
            busy_percent: device.utilization_rates()?.gpu,
            // Not every card or container offers these two, and no gate rests on them alone.
            processes: device.running_compute_processes_count().unwrap_or(0) as usize,
            power_capped: throttled
                .is_ok_and(|reasons| reasons.contains(ThrottleReasons::SW_POWER_CAP)),
        })
    }
}

impl Gpu {
    /// `which` is an index or a UUID.
    pub async fn open(which: &str) -> Result<Self, GpuError> {
        let (opened, identity) = oneshot::channel();
        let (sender, readings) = watch::channel(None);
        let extremes = Arc::default();
        let which = which.to_owned();
        let shared = Arc::clone(&extremes);
        std::thread::spawn(move || {
            let nvml = Nvml::init();
            let device = nvml.as_ref().map_err(GpuError::from).and_then(|nvml| {
                let device = which.parse().map_or_else(
                    |_| nvml.device_by_uuid(which.as_str()),
                    |index| nvml.device_by_index(index),
                );
                device
                    .and_then(|device| {
                        Ok((
                            device.name()?,
                            device.uuid()?,
                            nvml.sys_driver_version()?,
                            device,
                        ))
                    })
                    .map_err(|error| GpuError::from(&error))
            });
            match device {
                Err(error) => drop(opened.send(Err(error))),
                Ok((name, uuid, driver, device)) => {
                    opened.send(Ok((name, uuid, driver))).ok();
                    sample(&device, &sender, &shared);
                }
            }
        });
        let Ok(Ok(identity)) = timeout(SILENCE_LIMIT, identity).await else {
            return Err(silent());
        };
        identity.map(|(name, uuid, driver)| Self {
            name,
            uuid,
            driver,
            readings,
            extremes,
        })
    }

    /// The next sample.
    pub async fn reading(&self) -> Result<Reading, GpuError> {
        let mut readings = self.readings.clone();
        readings.mark_unchanged();
        let changed = timeout(SILENCE_LIMIT, readings.changed()).await;
        match (changed, readings.borrow().clone()) {
            (_, Some(Err(error))) => Err(error),
            (Ok(Ok(())), Some(Ok(reading))) => Ok(reading),
            _ => Err(silent()),
        }
    }

    /// The first sample that is `wanted`, or else the last one within `limit`.
    pub async fn wait_until(
        &self,
        limit: Duration,
        mut wanted: impl FnMut(&Reading) -> bool,
    ) -> Result<Reading, GpuError> {
        let deadline = Instant::now() + limit;
        loop {
            let reading = self.reading().await?;
            if wanted(&reading) || Instant::now() >= deadline {
                return Ok(reading);
            }
        }
    }

    /// Ends only when the card can no longer be read.
    pub async fn lost(&self) -> GpuError {
        loop {
            if let Err(error) = self.reading().await {
                return error;
            }
        }
    }

    /// Since the last call.
    pub fn take_extremes(&self) -> Extremes {
        std::mem::take(&mut self.extremes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Until nobody listens, or the card is lost.
fn sample(
    device: &Device,
    sender: &watch::Sender<Option<Result<Reading, GpuError>>>,
    extremes: &Mutex<Extremes>,
) {
    let mut misses = 0;
    while !sender.is_closed() {
        match Reading::of(device) {
            Ok(reading) => {
                let mut extremes = extremes.lock().unwrap_or_else(PoisonError::into_inner);
                extremes.peak_mib = extremes.peak_mib.max(reading.used_mib);
                extremes.power_capped |= reading.power_capped;
                sender.send_replace(Some(Ok(reading)));
                misses = 0;
            }
            Err(error) if matches!(error, NvmlError::GpuLost) || misses == MAX_MISSES => {
                sender.send_replace(Some(Err((&error).into())));
                return;
            }
            Err(_) => misses += 1,
        }
        std::thread::sleep(SAMPLE_PERIOD);
    }
}

impl From<&NvmlError> for GpuError {
    fn from(error: &NvmlError) -> Self {
        Self(error.to_string())
    }
}

fn silent() -> GpuError {
    GpuError("NVML does not answer".into())
}
