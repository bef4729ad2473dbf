//! All that curverig needs of a crate: the function of one operation, with C's name and calling convention.
#![no_std]

mod ladder;

#[no_mangle]
pub extern "C" fn curverig_scalarmult(result: &mut [u8; 32], scalar: &[u8; 32], point: &[u8; 32]) -> i32 {
    *result = ladder::x25519(scalar, point);
    0
}

/// curverig reports the fault as a crash.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { core::arch::asm!("udf #0", options(noreturn)) }
}
