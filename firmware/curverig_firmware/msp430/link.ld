ENTRY(curverig_reset)

SECTIONS
{
    .text curverig_flash_start : {
        INCLUDE harness/harness.ld
        *curverig_harness*(.text .text.* .rodata .rodata.*)
        . = ALIGN(2);
        curverig_implementation_start = .;
        *(.text .text.* .rodata .rodata.*)
        curverig_implementation_end = .;
        . = ALIGN(2);
    }
    curverig_data_load = ADDR(.text) + SIZEOF(.text);

    .data curverig_ram_start : AT(curverig_data_load) {
        curverig_data_start = .;
        *(.data .data.*)
        . = ALIGN(2);
        curverig_data_end = .;
    }
    /* Without an address, GNU ld puts this in flash when .data is empty. */
    .bss curverig_data_end (NOLOAD) : {
        *(.bss .bss.* COMMON .noinit .noinit.*)
        . = ALIGN(2);
        curverig_static_end = .;
    }

    .reset_vector 0xfffe : AT(0xfffe) { KEEP(*(.reset_vector)) }

    curverig_image_end = curverig_data_load + SIZEOF(.data);
    PROVIDE(curverig_flash_bytes = curverig_implementation_end - curverig_implementation_start + SIZEOF(.data));

    INCLUDE harness/marks.ld
    /DISCARD/ : { *(.eh_frame) }
}
