/* Marks and the record of the link stay in the ELF, and are not loaded. */
.curverig_public 0 : { KEEP(*(.curverig_public)) }
.curverig_stretches 0 : { KEEP(*(.curverig_stretches)) }
.curverig_record 0 : { KEEP(*(.curverig_record)) }
